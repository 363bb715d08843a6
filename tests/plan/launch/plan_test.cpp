#include "plan/launch/plan.hpp"

#include <gmock/gmock.h>

#include <optional>

#include "base/bytes.hpp"
#include "support/findings.hpp"
#include "support/plan_promises.hpp"
#include "support/random_launch.hpp"

namespace clfit::plan {
namespace {

using namespace ids;

KernelArray array_of(const char* name, Access access, std::vector<std::uint64_t> shape,
                     std::vector<Subscript> window) {
  return {name, access, 4, std::move(shape), std::move(window)};
}

TEST(KernelPlan, EachStripCarriesItsHaloRows) {
  const LaunchSpec spec{2,
                        {100, 1000, 1},
                        {4, 4, 1},
                        {},
                        {array_of("src", Access::read, {1000, 100}, {between(y - 2, y + 3)}),
                         array_of("dst", Access::write, {1000, 100}, {y})}};
  const Plan plan = plan_kernel(spec, {1_MiB, 64_KiB});
  ASSERT_EQ(plan.slices().size(), 7);
  const Interval rows = plan.box(1)[1];
  EXPECT_EQ(plan.windows(1)[0].region, elements_region({rows.begin - 2, rows.end + 2}, 400));
  EXPECT_EQ(plan.windows(1)[1].region, elements_region(rows, 400));
  EXPECT_EQ(plan_kernel(spec, {1_MiB, 1_MiB}).slices().size(), 1);
}

TEST(KernelPlan, CutsTheDimensionThatTheLargeArraysFollow) {
  const LaunchSpec spec{
      2,
      {100'000, 8, 1},
      {64, 1, 1},
      {},
      {array_of("weights", Access::read, {8}, {y}), array_of("out", Access::write, {100'000, 8}, {x, y})}};
  const Plan plan = plan_kernel(spec, {1_MiB, 256_KiB});
  EXPECT_GT(plan.slices().size(), 12);
  EXPECT_EQ(plan.box(0)[1].size(), 8);
}

TEST(KernelPlan, AJobThatFitsIsCutOnlyWhereThatFillsABus) {
  LaunchSpec spec{1, {1_GiB, 1, 1}, {256, 1, 1}, {}, {array_of("a", Access::update, {1_GiB}, {x})}};
  const Budget across_a_bus{
      .memory_bytes = 16_GiB, .max_alloc_bytes = 8_GiB, .streaming_step_bytes = 128_MiB};
  EXPECT_EQ(plan_kernel(spec, {16_GiB, 8_GiB}).slices().size(), 1);
  EXPECT_EQ(plan_kernel(spec, across_a_bus).slices().size(), 32);
  spec.global[0] = 64_MiB;
  EXPECT_EQ(plan_kernel(spec, across_a_bus).slices().size(), 1);
}

TEST(KernelPlan, ARebasedKernelCannotReachBack) {
  LaunchSpec spec{1,
                  {100'000, 1, 1},
                  {64, 1, 1},
                  {},
                  {array_of("src", Access::read, {100'000}, {between(x - 1, x + 2)})}};
  spec.rebased = true;
  test::expect_finding("does-not-fit", {"src[x-1:x+2]", "reaches back"}, [&] {
    plan_kernel(spec, {1_MiB, 64_KiB});
  });
}

LaunchSpec spec_of(const test::RandomLaunch& launch) {
  LaunchSpec spec{.dimensions = launch.dimensions,
                  .may_split_groups = !launch.uses_groups,
                  .rebased = launch.rebased,
                  .is_told_extent = {true, true, true}};
  std::copy(launch.global.begin(), launch.global.end(), spec.global.begin());
  std::copy(launch.local.begin(), launch.local.end(), spec.local.begin());
  std::copy(launch.offset.begin(), launch.offset.end(), spec.offset.begin());
  for (const test::RandomArray& input : launch.inputs)
    spec.arrays.push_back(array_of("a", Access::read, input.shape(), launch.window(input)));
  spec.arrays.push_back(array_of("o", Access::write, launch.output.shape(), launch.window(launch.output)));
  return spec;
}

void assert_holds_corners(const test::RandomLaunch& launch, const test::RandomArray& array,
                          const test::ItemIds& ids, const Region& region) {
  for (unsigned corner = 0; corner < 1U << array.axes.size(); ++corner) {
    std::int64_t element = 0;
    for (std::size_t index = 0; index < array.axes.size(); ++index) {
      const test::RandomAxis& axis = array.axes[index];
      const auto [begin, end] = launch.reach(axis, ids);
      const std::int64_t first = std::max<std::int64_t>(begin, 0);
      const std::int64_t last = std::min(end, axis.extent) - 1;
      if (last < first) return;
      element = element * axis.extent + ((corner >> index & 1U) != 0 ? last : first);
    }
    if (!test::holds_byte(region, 4 * element))
      RC_FAIL("a window lacks an element that its work-items touch");
  }
}

void assert_runs_each_item_once(const test::RandomLaunch& launch, const Plan& plan) {
  std::vector<int> runs(launch.global[0] * launch.global[1] * launch.global[2]);
  for (std::size_t step = 0; step < plan.step_count(); ++step) {
    const Box& box = plan.box(step);
    for (std::uint64_t item = 0; item < box[0].size() * box[1].size() * box[2].size(); ++item) {
      test::ItemIds ids;
      std::int64_t position = 0;
      for (std::uint64_t d = 0, rest = item; d < 3; rest /= box[d++].size()) {
        ids[d] = static_cast<std::int64_t>(box[d].begin + rest % box[d].size());
        position = position * launch.global[d] + ids[d] - launch.offset[d];
      }
      ++runs.at(position);
      for (std::size_t array = 0; array <= launch.inputs.size(); ++array) {
        assert_holds_corners(launch, array < launch.inputs.size() ? launch.inputs[array] : launch.output, ids,
                             plan.windows(step)[array].region);
      }
    }
    for (std::size_t d = 0; d < 3 && launch.uses_groups; ++d)
      RC_ASSERT(box[d].size() % launch.local[d] == 0U);
  }
  RC_ASSERT(std::count(runs.begin(), runs.end(), 1) == std::ssize(runs));
}

TEST(KernelPlan, KeepsItsPromisesOrNamesLimitsThatWouldDo) {
  int cut_count = 0;
  test::check_property(400, [&] {
    const test::RandomLaunch launch(600);
    const LaunchSpec spec = spec_of(launch);
    Budget budget{test::draw<std::uint64_t>(64, 16_KiB), test::draw<std::uint64_t>(16, 4_KiB),
                  std::uint64_t{1} << test::draw(2, 7)};
    Plan plan;
    try {
      plan = plan_kernel(spec, budget);
    } catch (const Error& error) {
      plan = plan_kernel(spec, test::recommended_budget(error, budget));
    }
    test::assert_within_limits(plan);
    test::assert_written_once(plan, launch.inputs.size());
    assert_runs_each_item_once(launch, plan);
    cut_count += plan.step_count() > 1 ? 1 : 0;
  });
  EXPECT_GT(cut_count, 150);
}

TEST(KernelPlan, PiecesKeepThePromisesUnderAnyBudgetAndWeight) {
  int cut_count = 0;
  test::check_property(200, [&] {
    const test::RandomLaunch launch(300);
    const LaunchSpec spec = spec_of(launch);
    const Piece whole{spec.ids(), volume_of(spec.ids())};
    const std::vector<Piece> pieces =
        test::pieces_of(plan_kernel_pieces(spec, {1, 1, 16}, {{&whole, 1}, test::draw(20U, 300U), true}));
    Budget budget{test::draw<std::uint64_t>(64, 8_KiB), test::draw<std::uint64_t>(16, 2_KiB), 16};
    const Request request{pieces, test::draw(1U, 100U)};
    std::optional<Plan> plan;
    // A refusal names the limits of one piece, so each piece may raise them once.
    for (std::size_t attempt = 0; attempt <= pieces.size() && !plan; ++attempt) {
      try {
        plan = plan_kernel_pieces(spec, budget, request);
      } catch (const Error& error) {
        const Budget needed = test::recommended_budget(error, budget);
        budget.memory_bytes = std::max(budget.memory_bytes, needed.memory_bytes);
        budget.max_alloc_bytes = std::max(budget.max_alloc_bytes, needed.max_alloc_bytes);
      }
    }
    RC_ASSERT(plan.has_value());
    test::assert_within_limits(*plan);
    test::assert_written_once(*plan, launch.inputs.size());
    assert_runs_each_item_once(launch, *plan);
    for (const Slice& slice : plan->slices()) {
      const bool is_inside = hull_of(slice.part.box, pieces[slice.piece].box) == pieces[slice.piece].box;
      RC_ASSERT(is_inside);
    }
    cut_count += plan->slices().size() > pieces.size() ? 1 : 0;
  });
  EXPECT_GT(cut_count, 100);
}

TEST(KernelPlan, APieceOfARebasedKernelKeepsItsRowsUnlessTheKernelIsToldTheirLength) {
  LaunchSpec spec{2, {1000, 8, 1}, {1, 1, 1}, {}, {array_of("out", Access::write, {8, 1000}, {y, x})}};
  spec.rebased = true;
  const Piece row{{Interval{0, 1000}, {3, 4}, {0, 1}}, 1000};
  const auto plan_row = [&] { return plan_kernel_pieces(spec, {1_MiB, 2_KiB}, {{&row, 1}}); };
  test::expect_finding("does-not-fit", {"cannot be cut any smaller", "4096"}, plan_row);
  spec.is_told_extent[0] = true;
  EXPECT_EQ(plan_row().slices().size(), 2);
}

TEST(KernelPlan, StepsThatShareAnOutputStayTogetherBesideAnOffsetTable) {
  std::vector<std::uint32_t> starts(65);
  for (std::uint32_t row = 0; row < starts.size(); ++row) starts[row] = 100 * row;
  const LaunchSpec spec{
      2,
      {64, 64, 1},
      {1, 1, 1},
      {},
      {array_of("values", Access::read, {6400}, {between(entry(starts, y), entry(starts, y + 1))}),
       array_of("weights", Access::read, {64, 100}, {x}), array_of("sums", Access::update, {64}, {y})}};
  const Plan plan = plan_kernel(spec, {1_MiB, 1_KiB});
  EXPECT_EQ(plan.slices().size(), 64);
  EXPECT_EQ(plan.slices()[5].part.box, (Box{Interval{0, 64}, {5, 6}, {0, 1}}));
}

}  // namespace
}  // namespace clfit::plan
