// Binaries on the runtimes of FPGAs.
#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <optional>
#include <string>

#include "base/bytes.hpp"
#include "clfit/kernel.hpp"
#include "exec/engine_state.hpp"
#include "mock_engine.hpp"
#include "support/findings.hpp"

namespace clfit::test {
namespace {

using namespace ids;

/// Each adds to its output, so a start too many shows in the result.
constexpr const char* fpga_source = R"(
  kernel void add_task(global const int* a, global const int* b, global int* sums, int columns, int rows) {
    for (int at = 0; at < columns * rows; ++at) sums[at] += a[at] + b[at];
  }
  kernel void pairs_task(global const int* a, global int* sums, int count) {
    for (int at = 0; at < count; ++at) sums[at] += a[at] + a[at + 1];
  }
  __attribute__((reqd_work_group_size(1, 1, 1)))
  kernel void add_by_id(constant int* a, global int* sums, local int* own) {
    *own = a[get_global_id(0)];
    sums[get_global_id(0)] += *own;
  }
  kernel void wide_with_printf(global int* sums, int16 a, int16 b, int16 c, int16 d, int16 e) {
    local int copies[8192];
    const int id = get_global_id(0);
    copies[2000 * id] = a.s0 + b.s1 + c.s2 + d.s3 + e.sf + id;
    barrier(CLK_LOCAL_MEM_FENCE);
    sums[id] += copies[2000 * (3 - id)];
  })";

const std::string& pocl_binary() {
  static const std::string binary = [] {
    const Engine engine = engine_on("");
    detail::DeviceState& state = device_state(engine);
    return device::binary_of(state.programs.from_source(fpga_source, "-cl-kernel-arg-info"), state.device.id);
  }();
  return binary;
}

std::vector<int> sums_of(const std::vector<int>& a, const std::vector<int>& b) {
  std::vector<int> sums(a.size());
  std::transform(a.begin(), a.end(), b.begin(), sums.begin(), std::plus<>());
  return sums;
}

class Fpga : public testing::Test {
 protected:
  static constexpr std::size_t items = 4096;

  void open(const char* runtime, std::uint64_t max_alloc_bytes = 2_KiB) {
    binary = pocl_binary();
    engine = engine_on(runtime, {.max_alloc_bytes = max_alloc_bytes});
    if (!std::string_view(runtime).starts_with("xrt")) return;
    const std::string metadata = R"(<kernel name="add_task" language="c" workGroupSize="1"></kernel>
                                    <kernel name="add_by_id" language="clc" workGroupSize="1"></kernel>
                                    <kernel name="pairs_task" language="ip_c"></kernel>)";
    binary = std::string("xclbin2") + '\0' + metadata + '\0' + binary;
  }

  [[nodiscard]] Kernel kernel(const std::string& name) const {
    return Kernel::from_binary(*engine, std::as_bytes(std::span(binary)), name);
  }

  std::string binary;
  std::optional<Engine> engine;
  const std::vector<int> a = random_ints(items, 1);
  const std::vector<int> b = random_ints(items, 2);
  std::vector<int> sums = random_ints(items, 3);
};

TEST_F(Fpga, XrtStartsATaskOnceForEachSliceWithItsArraysInTheirBanks) {
  open("xrt");
  const Kernel add = kernel("add_task");
  for (int run = 0; run < 2; ++run) {
    EXPECT_EQ(add.run({.global = {items}}, in(a, x), in(b, x), out(sums, x), count(x), 1).slices, 8);
    EXPECT_EQ(sums, sums_of(a, b));
  }
}

TEST_F(Fpga, ASourceTellsATaskAndItsWindowsWithoutACompiler) {
  for (const char* runtime : {"xrt", "intel-fpga"}) {
    open(runtime);
    const KernelSource source{.text = std::string("#ifndef __ENDIAN_LITTLE__\n#error\n#endif") + fpga_source};
    const Kernel pairs = Kernel::from_binary(*engine, std::as_bytes(std::span(binary)), "pairs_task", source);
    EXPECT_GT(pairs.run({.global = {1}}, in(a), out(sums), items - 1).slices, 7) << runtime;
    std::vector<int> expected = sums_of({a.begin(), a.end() - 1}, {a.begin() + 1, a.end()});
    expected.push_back(0);
    EXPECT_EQ(sums, expected) << runtime;
    EXPECT_EQ(device_state(*engine).programs.compilations(), 0) << runtime;
  }
}

TEST_F(Fpga, XrtGetsEveryColumnWindowThoughBuffersAreReused) {
  for (const char* runtime : {"xrt", "xrt-one-bank"}) {
    open(runtime);
    const std::vector<int> expected = sums_of(sums, sums_of(a, b));
    const Report report = kernel("add_task")
                              .run({.global = {items / 4}}, in(a, all, x).shaped({4, items / 4}),
                                   in(b, all, x).shaped({4, items / 4}),
                                   inout(sums, all, x).shaped({4, items / 4}), count(x), 4);
    EXPECT_EQ(report.slices, 8);
    EXPECT_EQ(sums, expected) << runtime;
  }
}

TEST_F(Fpga, XrtKeepsTheRestOfAWindowWhoseHaloIsCopiedOnTheCard) {
  open("xrt");
  // Both kernels come from one load of the binary, and the second finds buffers in the first one's banks.
  const Kernel add = kernel("add_task");
  add.run({.global = {items}}, in(a, x), in(b, x), out(sums, x), count(x), 1);
  sums.pop_back();
  const Launch pairs =
      kernel("pairs_task").bind({.global = {items - 1}}, in(a, between(x, x + 2)), out(sums, x), count(x));
  const std::vector<int> expected = sums_of({a.begin(), a.end() - 1}, {a.begin() + 1, a.end()});
  EXPECT_GT(pairs.run().slices, 7);
  EXPECT_EQ(sums, expected);
  std::ranges::fill(sums, -1);
  pairs.verify();
  EXPECT_EQ(sums, expected);
}

TEST_F(Fpga, XrtTakesItsOwnFlagForABank) {
  open("xrt");
  // The vendor's header defines the flag as a negative int, and bank 1 as the bit of CL_MEM_WRITE_ONLY.
  constexpr auto extended_pointer = static_cast<cl_mem_flags>(std::numeric_limits<int>::min());
  kernel("add_task")
      .run({.global = {items}}, in(a, x).with_flags(extended_pointer),
           in(b, x).with_flags(extended_pointer | 2U), out(sums, x), count(x), 1);
  EXPECT_EQ(sums, sums_of(a, b));
}

TEST_F(Fpga, XrtHasDeviceArraysOnlyWhereTheirBankIsCertain) {
  open("xrt", 1_MiB);
  expect_finding("usage", {"bank", "host arrays"}, [&] { return DeviceArray<int>(*engine, items); });
  open("xrt-one-bank", 1_MiB);
  const Kernel add = kernel("add_task");
  const DeviceArray<int> on_card(*engine, items);
  add.run({.global = {1}}, in(a), in(b), inout(on_card), items, 1);
  EXPECT_EQ(on_card.read(), sums_of(a, b));
}

TEST_F(Fpga, ATaskThatIsNotToldItsLengthIsNeverCut) {
  const auto run = [&] {
    return kernel("add_task").run({.global = {items}}, in(a, x), in(b, x), out(sums, x), items, 1);
  };
  open("xrt");
  expect_finding("does-not-fit", {"task", "count(x)"}, run);
  open("xrt", 1_MiB);
  EXPECT_EQ(run().slices, 1);
  EXPECT_EQ(sums, sums_of(a, b));
}

TEST_F(Fpga, AKernelThatMayBeATaskRunsOnlyOnceTheUserHasSaid) {
  open("xrt");
  const std::vector<int> expected = sums_of(sums, a);
  const auto add_by_id = [&](const Range& range) {
    kernel("add_by_id").run(range, in(a, x), inout(sums, x), local_memory(4));
  };
  expect_finding("usage", {"is_task = true", "is_task = false"}, [&] { add_by_id({.global = {items}}); });
  add_by_id({.global = {items}, .is_task = false});
  EXPECT_EQ(sums, expected);

  open("intel-fpga");
  const auto add = [&](const Range& range) {
    return kernel("add_task").run(range, in(a, x), in(b, x), out(sums, x), count(x), 1);
  };
  expect_finding("usage", {"is_task = true", "count(x)"}, [&] { add({.global = {items}, .local = {1}}); });
  EXPECT_EQ(add({.global = {items}, .local = {16}, .is_task = true}).slices, 8);
  EXPECT_EQ(sums, sums_of(a, b));
}

TEST_F(Fpga, ABinaryMayExceedNominalLimitsAndHaveHiddenArguments) {
  cl_int16 lanes{};
  std::copy_n(a.begin(), 16, std::begin(lanes.s));
  const int sum = a[0] + a[1] + a[2] + a[3] + a[15];
  const std::vector<int> expected{sum + 3, sum + 2, sum + 1, sum};
  for (const char* runtime : {"intel-fpga", "almaif-limits"}) {
    open(runtime);
    sums.assign(4, -1);
    kernel("wide_with_printf")
        .run({.global = {4}, .local = {4}}, out(sums), lanes, lanes, lanes, lanes, lanes);
    EXPECT_EQ(sums, expected) << runtime;
  }
}

}  // namespace
}  // namespace clfit::test
