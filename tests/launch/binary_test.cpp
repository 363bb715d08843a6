// Binaries in the library: their sources, and the trial of their cuts. tests/cli has the kinds of kernel.
#include <gmock/gmock.h>

#include <numeric>
#include <vector>

#include "base/bytes.hpp"
#include "clfit/clfit.hpp"
#include "support/binary_kernel.hpp"
#include "support/findings.hpp"

namespace clfit::test {

struct ShortSetup {
  int steps;
  int cells[2];
};

namespace {

constexpr const char* logic_source = R"(
  typedef struct { int steps; int cells[3]; } Setup;
  kernel void steps(global const Setup* setups, global int* o) { o[get_global_id(0)] = setups[0].steps; }
  kernel void count_odd(global const int* a, global int* odd) { atomic_add(odd, a[get_global_id(0)] & 1); }
  kernel void previous(global const int* a, global int* o) { int i = get_global_id(0); o[i] = a[max(i - 1, 0)]; }
  kernel void tickets(global const int* next, global int* o) { o[get_global_id(0)] = atomic_inc((global int*)next); }
  kernel void totals(global const int* data, global const uint2* spans, global int* sums, int keeps) {
    for (int s = 0; s < 2; ++s) {
      int sum = keeps * sums[s];
      for (uint i = spans[s].x; i < spans[s].y; ++i) sum += data[i];
      sums[s] = sum;
    }
  })";

class Binaries : public testing::Test {
 protected:
  const Engine engine{{.max_alloc_bytes = 8_KiB, .transfer = Transfer::copy}};
  const KernelSource source{.text = logic_source};
};

TEST_F(Binaries, AStructIsComparedWithItsSourceOrElseRefused) {
  const std::vector<ShortSetup> setups(4);
  std::vector<int> result(4);
  const auto bind = [&](const Kernel& kernel) {
    return kernel.bind({.global = {4}}, in(setups), out(result));
  };
  expect_finding("layout-mismatch", {"12 bytes", "16"},
                 [&] { return bind(binary_kernel(engine, logic_source, "steps", source)); });
  expect_finding("layout-unchecked", {"12 bytes", "signature"},
                 [&] { return bind(binary_kernel(engine, logic_source, "steps")); });
}

TEST_F(Binaries, AnInputThatIsAlsoTheOutputKeepsItsHalo) {
  std::vector<int> numbers(9000);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::vector<int> expected(numbers.size());
  std::iota(expected.begin() + 1, expected.end(), 0);
  const Kernel kernel = binary_kernel(engine, logic_source, "previous", source);
  EXPECT_GT(kernel.run({.global = {numbers.size()}}, in(numbers), out(numbers)).slices, 4);
  EXPECT_EQ(numbers, expected);
}

TEST_F(Binaries, ATrialLeavesADeviceArrayAsItWas) {
  const std::vector<int> ones(9000, 1);
  const DeviceArray<int> odd(engine, std::vector{5});
  binary_kernel(engine, logic_source, "count_odd")
      .run({.global = {ones.size()}}, in(ones, ids::x), inout(odd));
  EXPECT_EQ(odd.read(), std::vector{9005});
}

TEST_F(Binaries, ACutIsRefusedIfResultsDifferFromRunToRun) {
  // The kernel declares it const, so that the trial does not put it back between its runs.
  const DeviceArray<int> next(engine, std::vector{0});
  std::vector<int> tickets(9000);
  const Launch launch = binary_kernel(engine, logic_source, "tickets")
                            .bind({.global = {tickets.size()}}, in(next), out(tickets, ids::x));
  expect_finding("verify-incomplete", {"\"o\"", "run to run"}, [&] { return launch.run(); });
  EXPECT_GT(launch.verify().slices, 4);
}

TEST_F(Binaries, ATaskThatStoresItsSumsIsNotCutInLockstep) {
  // The zeros would hide the fault from a trial on the data as it is.
  std::vector<std::vector<int>> strips{std::vector<int>(9000), std::vector<int>(7000)};
  strips[0][4000] = 3;
  strips[1][5000] = 4;
  for (const Kernel& kernel :
       {binary_kernel(engine, logic_source, "totals"), Kernel(engine, logic_source, "totals")}) {
    std::vector<int> sums{-1, -1};
    const auto bind = [&](int keeps) {
      return kernel.bind({.global = {1}}, in(Strips(strips), Lockstep{}), out(sums), keeps);
    };
    expect_finding("cut-changes-result", {"sums"}, [&] { bind(0).run(); });
    expect_finding("cut-changes-result", {"sums"}, [&] { bind(0).verify(); });
    EXPECT_EQ(sums, (std::vector{-1, -1}));
    EXPECT_GT(bind(1).run().slices, 4);
    EXPECT_EQ(sums, (std::vector{3, 4}));
  }
}

}  // namespace
}  // namespace clfit::test
