#include "plan/blur/plan.hpp"

#include <array>
#include <set>

#include "base/bytes.hpp"
#include "support/findings.hpp"
#include "support/plan_promises.hpp"

namespace clfit::test {
namespace {

using plan::BlurArray;
using ImagePlace = plan::ImagePlacement::Place;

plan::BlurSpec square_blur(std::uint64_t side, std::uint64_t radius, ImagePlace place = ImagePlace::host) {
  const plan::BlurAxis axis{side, 2 * radius + 1};
  return {.x = axis,
          .y = axis,
          .source = {place, side},
          .target = {place, side},
          .fusion = plan::Fusion::with_built_in_taps};
}

plan::BlurPlan plan_blur(const plan::BlurSpec& job, const plan::Budget& budget) {
  return plan::plan_blur(
      1, [&](std::size_t) { return plan::BlurPage{&job}; }, budget);
}

TEST(BlurPlan, EachPageIsCutAloneAndAPieceIsPlannedWithoutTheOtherPages) {
  const std::array jobs{square_blur(10, 2), square_blur(1000, 2), square_blur(10, 2)};
  const std::array<std::uint64_t, 3> offsets_bytes{0, 400, 4'000'400};
  std::set<std::size_t> asked;
  const auto page_at = [&](std::size_t page) {
    asked.insert(page);
    return plan::BlurPage{&jobs.at(page), offsets_bytes.at(page)};
  };
  const plan::Budget budget{1_GiB, 416'000};
  const plan::BlurPlan whole = plan::plan_blur(3, page_at, budget);
  ASSERT_EQ(whole.plan.step_count(), 12U);
  EXPECT_EQ(whole.plan.box(11), (Box{Interval{0, 10}, {0, 10}, {2, 3}}));

  asked.clear();
  const plan::BlurPlan last = plan::plan_blur(3, page_at, budget, {{&whole.plan.slices().back().part, 1}});
  ASSERT_EQ(last.plan.step_count(), 1U);
  EXPECT_EQ(last.plan.windows(0)[BlurArray::target].region, (Region{4'000'400, 400}));
  EXPECT_FALSE(asked.contains(1));
}

TEST(BlurPlan, AnImageThatFitsIsOneFusedSlice) {
  const plan::BlurPlan blur = plan_blur(square_blur(1000, 8), {8'000'000, 4'000'000});
  EXPECT_EQ(blur.plan.step_count(), 1U);
  EXPECT_TRUE(blur.steps.front().is_fused);
  EXPECT_EQ(blur.plan.cut_reason(), "");
}

TEST(BlurPlan, EachStripCarriesItsHaloRows) {
  const plan::BlurPlan blur = plan_blur(square_blur(1000, 2), {1_GiB, 416'000});
  ASSERT_EQ(blur.plan.step_count(), 10U);
  EXPECT_EQ(blur.plan.box(1)[0], (Interval{100, 200}));
  EXPECT_EQ(blur.plan.windows(1)[BlurArray::source].region, elements_region({98'000, 202'000}, 4));
  EXPECT_THAT(blur.plan.cut_reason(), testing::HasSubstr("allocation limit"));
}

TEST(BlurPlan, StripsThatAreNotCopiedTakeTheWholeBudget) {
  plan::BlurSpec job = square_blur(1000, 2);
  EXPECT_LE(plan_blur(job, {900'000, 900'000}).plan.needed_bytes(), 300'000U);
  job.is_in_place = true;
  EXPECT_EQ(plan_blur(job, {900'000, 900'000}).plan.step_count(), 10U);
}

TEST(BlurPlan, AStripAtTheEdgeOfAWrappedImageTakesRowsFromTheOtherEdge) {
  plan::BlurSpec job = square_blur(1000, 2);
  job.x.wraps = job.y.wraps = true;
  const plan::BlurPlan blur = plan_blur(job, {1_GiB, 416'000});
  EXPECT_EQ(blur.steps.front().source_rows, (Interval{998, 1102}));
  EXPECT_TRUE(blur.wraps_round);
}

TEST(BlurPlan, StripsBecomeTilesWhenTheirHaloRowsDoNotFit) {
  const plan::BlurPlan blur = plan_blur(square_blur(10'000, 20), {2_MiB, 1_MiB});
  EXPECT_TRUE(blur.steps.front().is_fused);
  EXPECT_LT(blur.plan.box(0)[1].size(), 10'000U);
  EXPECT_LT(blur.plan.step_count(), 520U);
}

TEST(BlurPlan, ThePassesPartWhenNotEvenOnePixelsHaloFits) {
  const plan::BlurPlan blur = plan_blur(square_blur(300, 80), {128_KiB, 64_KiB});
  EXPECT_FALSE(blur.steps.front().is_fused);
  EXPECT_GT(blur.plan.step_count(), blur.plan.slices().size());
}

TEST(BlurPlan, AStreamTakesSmallStepsWhateverTheBudget) {
  plan::BlurSpec job = square_blur(40'000, 8, ImagePlace::stream);
  job.preferred_step_bytes = 64_MiB;
  EXPECT_LE(plan_blur(job, {100_GiB, 100_GiB}).plan.needed_bytes(), 64_MiB);
}

TEST(BlurPlan, RefusesAPlanThatWouldFillTheHostsMemory) {
  expect_finding("does-not-fit", {"steps", "--memory"}, [] {
    plan_blur(square_blur(1'000'000, 2), {4_KiB, 4_KiB});
  });
}

TEST(BlurPlan, KeepsThePromisesOrNamesLimitsThatDo) {
  check_property(150, [] {
    const bool wraps = draw(0, 1) == 0;
    plan::BlurSpec job{.x = {draw(1U, 24U), draw(1U, 40U), wraps},
                       .y = {draw(1U, 16U), draw(1U, 20U), wraps},
                       .channels = draw(1U, 4U),
                       .sample_bytes = 1U << draw(0U, 2U),
                       .fusion = static_cast<plan::Fusion>(draw(0, 2)),
                       .lanes = 1U << draw(0U, 4U)};
    job.source = {static_cast<ImagePlace>(draw(0, 2)), job.x.pixels * job.channels + draw(0U, 3U)};
    job.target = {ImagePlace::host, job.x.pixels * job.channels + draw(0U, 3U)};
    plan::Budget budget{draw(64U, 127U) << draw(0U, 8U), draw(64U, 127U) << draw(0U, 7U), 16};
    plan::BlurPlan blur;
    try {
      blur = plan_blur(job, budget);
    } catch (const Error& error) {
      blur = plan_blur(job, recommended_budget(error, budget));
    }
    assert_within_limits(blur.plan);
    RC_ASSERT(assert_written_once(blur.plan, BlurArray::target) ==
              job.x.pixels * job.y.pixels * job.pixel_bytes());
  });
}

}  // namespace
}  // namespace clfit::test
