// A bound launch whose arrays or offset tables change between runs.
#include <gmock/gmock.h>

#include <numeric>

#include "base/bytes.hpp"
#include "clfit/kernel.hpp"
#include "support/findings.hpp"
#include "support/random_floats.hpp"

namespace clfit::test {
namespace {

class RaggedSums : public testing::TestWithParam<bool> {
 protected:
  static constexpr std::size_t rows = 3000;

  RaggedSums() { std::iota(offsets.begin(), offsets.end(), 0); }

  void expect_right_sums() {
    std::ranges::fill(sums, -1);
    launch.run();
    for (std::size_t row = 0; row < rows; ++row) {
      ASSERT_EQ(sums[row],
                std::accumulate(values.begin() + offsets[row], values.begin() + offsets[row + 1], 0.0F))
          << row;
    }
  }

  std::vector<int> offsets = std::vector<int>(rows + 1);
  std::vector<float> values = random_whole_floats(2 * rows);
  std::vector<float> sums = std::vector<float>(rows);
  const Launch launch =
      Kernel(Engine({.max_alloc_bytes = 4_KiB, .transfer = Transfer::copy}), R"(
        kernel void k(global const int* offsets, global const float* values, global float* sums) {
          const size_t row = get_global_id(0);
          for (int at = offsets[row]; at < offsets[row + 1]; ++at) sums[row] += values[at];
        })",
             "", {.rebase = GetParam()})
          .bind({.global = {rows}}, in(offsets, between(ids::x, ids::x + 2)),
                in(values, between(entry(offsets, ids::x), entry(offsets, ids::x + 1))), out(sums, ids::x));
};

TEST_P(RaggedSums, FollowEveryChangeOfTheTable) {
  expect_right_sums();
  for (int& offset : offsets) offset *= 2;
  expect_right_sums();
  // These include the rows at which slices meet.
  for (std::size_t row = 1; row < rows; ++row) offsets[row] += static_cast<int>(row % 3) - 1;
  expect_right_sums();
  offsets.back() = 1'000'000;
  expect_finding("bad-window", {"1000000"}, [&] { launch.run(); });
  expect_finding("bad-window", {"1000000"}, [&] { launch.enqueue(); });
  offsets.back() = 2 * rows;
  expect_right_sums();
}

TEST_P(RaggedSums, AreRightAfterARefresh) {
  for (int& offset : offsets) offset *= 2;
  launch.refresh();
  expect_right_sums();
  offsets.back() = 1'000'000;
  expect_finding("bad-window", {"1000000"}, [&] { launch.refresh(); });
}

INSTANTIATE_TEST_SUITE_P(Rebased, RaggedSums, testing::Bool());

}  // namespace
}  // namespace clfit::test
