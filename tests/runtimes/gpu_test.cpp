// Kernels from source on the runtimes of GPUs and small devices.
#include <gmock/gmock.h>

#include <numeric>

#include "base/bytes.hpp"
#include "clfit/clfit.hpp"
#include "device/quirks.hpp"
#include "frontend/clang/client.hpp"
#include "frontend/rewrite/rewrite.hpp"
#include "mock_engine.hpp"
#include "support/binary_kernel.hpp"
#include "support/findings.hpp"

namespace clfit::test {
namespace {

using namespace ids;

/// The stray index comes from data, so only running the kernel can show it.
constexpr const char* stray_source = R"(
  kernel void shift(global const int* a, global const int* steps, global int* b) {
    const size_t id = get_global_id(0);
    b[id + steps[1]] = a[id + steps[0]];
  })";

TEST(FewRegisters, ARewrittenKernelRunsGroupsAsLargeAsTheOriginalDoes) {
  const Engine engine = engine_on("few-registers", {.memory_bytes = 16_KiB, .transfer = Transfer::copy});
  const Kernel add_group(engine, R"(
    kernel void add_group(global const int* a, global int* b);
    kernel void add_group(global const int* a, global int* b) {
      b[get_global_id(0)] = a[get_global_id(0)] + get_group_id(0);
    })");
  const std::vector<int> a = random_ints(8192, 1);
  for (const std::size_t group_items : {64U, 128U, 256U}) {
    std::vector<int> b(a.size(), -1);
    EXPECT_GT(add_group.run({.global = {a.size()}, .local = {group_items}}, in(a), out(b)).slices, 1);
    for (std::size_t id = 0; id < a.size(); ++id) ASSERT_EQ(b[id], a[id] + id / group_items);
  }
}

TEST(IntelGpu, VerifyingSeesStraysOrRefuses) {
  const std::vector<int> a = random_ints(1024, 1);
  std::vector<int> b(a.size());
  const auto verify = [&](const Kernel& shift, const std::vector<int>& steps) {
    shift.bind({.global = {a.size() - 64}, .local = {64}}, in(a, x), in(steps), out(b, x)).verify();
  };
  const Kernel from_source(engine_on("intel-gpu"), stray_source);
  verify(from_source, {0, 0});
  EXPECT_TRUE(std::equal(a.begin(), a.end() - 64, b.begin()));
  expect_finding("window-too-narrow", {"reads", "\"a\""}, [&] { verify(from_source, {1, 0}); });
  expect_finding("window-too-narrow", {"writes", "\"b\""}, [&] { verify(from_source, {0, 1}); });
  expect_finding("usage", {"cannot verify", "from its source"}, [&] {
    verify(binary_kernel(engine_on("intel-gpu"), stray_source), {0, 1});
  });
  expect_finding("window-too-narrow", {"writes"}, [&] {
    verify(binary_kernel(engine_on(""), stray_source), {0, 1});
  });
}

TEST(Nvidia, IsKnownByItsCompilerAndNotByTheVendor) {
  const DeviceInfo card{.vendor = "NVIDIA Corporation"};
  EXPECT_TRUE(device::quirks_of(card, "cl_khr_fp64 cl_nv_compiler_options").compiles_ptx);
  EXPECT_FALSE(device::quirks_of(card, "cl_khr_fp64 cl_nv_device_attribute_query").compiles_ptx);
}

TEST(Nvidia, OptionsAreKeptFromOtherCompilers) {
  // The product of a diagonal matrix and a wide block of vectors takes the kernels that have such options.
  constexpr std::size_t rows = 64;
  constexpr std::size_t vectors = 32;
  std::vector<int> positions(rows + 1);
  std::iota(positions.begin(), positions.end(), 0);
  const std::vector<int> numbers = random_ints(rows * vectors, 2);
  const std::vector<float> block(numbers.begin(), numbers.end());
  std::vector<float> diagonal(positions.begin(), positions.end() - 1);
  std::vector<float> product(block.size(), -1);
  const CsrView<float> matrix{rows, rows, positions, std::span(positions).first(rows), diagonal};
  spmv(engine_on("pocl-cuda"), matrix, {block, {rows, vectors}}, {product, {rows, vectors}});
  for (std::size_t at = 0; at < product.size(); ++at)
    ASSERT_EQ(product[at], diagonal[at / vectors] * block[at]);
}

TEST(ThirtyTwoBits, TrueIdsAndArraysPastTheAddressSpaceAreRefused) {
  constexpr std::size_t reach = std::size_t{1} << 32U;
  constexpr const char* source = "kernel void k(global ulong* id) { id[0] = get_global_id(0); }";
  const Kernel kernel(engine_on("32-bit"), source);
  std::vector<std::uint64_t> id(1);
  kernel.run({.global = {1}, .offset = {reach - 2}}, out(id));
  EXPECT_EQ(id[0], reach - 2);
  expect_finding("index-overflow", {"32-bit", "KernelOptions::rebase"},
                 [&] { kernel.run({.global = {1}, .offset = {reach}}, out(id)); });
  expect_finding("index-overflow", {"32-bit", "KernelOptions::rebase"},
                 [&] { kernel.run({.global = {reach + 1}}, out(id)); });
  expect_finding("index-overflow", {"32-bit", "8589934592 bytes"},
                 [&] { return kernel.bind({.global = {reach / 4}}, replicate(std::uint64_t{0})); });
}

struct Counters {
  int hits;
  int sum;
  int untouched;
};

/// Twelve bytes do not divide any device's alignment.
constexpr const char* atomic_source = R"(
  typedef struct { int hits; int sum; int untouched; } Counters;
  kernel void tally(global const int* const values, global Counters* counters, volatile global int* total) {
    const size_t id = get_global_id(0);
    atomic_inc(&counters[id / 2].hits);
    atomic_add(&counters[id / 2].sum, values[id]);
    atomic_inc(total);
  })";

TEST(Clspv, PointersAreMovedBackWithoutACast) {
  const auto unit = frontend::parse_with_clang(atomic_source, {});
  const frontend::KernelSites sites = frontend::find_sites(*unit, unit->functions.front());
  const frontend::ArrayLayout shifted{frontend::ArrayLayout::Kind::shifted};
  const std::string text =
      frontend::rewrite(sites, {{shifted, shifted, shifted}, std::vector<bool>(sites.sites.size())}).text;
  EXPECT_THAT(text, testing::HasSubstr("clfit_"));
  EXPECT_THAT(text, testing::Not(testing::ContainsRegex("(char|void) *\\*")));

  const std::vector<int> values = random_ints(2000, 3);
  for (const Transfer transfer : {Transfer::automatic, Transfer::copy}) {
    std::vector<Counters> counters(values.size() / 2, {0, 0, 7});
    std::vector<int> total{0};
    const Launch tally =
        Kernel(engine_on("", {.max_alloc_bytes = 1_KiB, .transfer = transfer}), atomic_source)
            .bind({.global = {values.size()}, .local = {10}}, in(values, x), inout(counters, x / 2),
                  inout(total));
    EXPECT_GT(tally.run().slices, 11);
    tally.verify();
    EXPECT_EQ(total[0], 2 * std::ssize(values));
    for (std::size_t at = 0; at < counters.size(); ++at) {
      ASSERT_EQ(counters[at].hits, 4);
      ASSERT_EQ(counters[at].sum, 2 * (values[2 * at] + values[2 * at + 1]));
      ASSERT_EQ(counters[at].untouched, 7);
    }
  }
}

}  // namespace
}  // namespace clfit::test
