#include "ops/blur/plan.hpp"

#include <array>
#include <set>

#include "base/bytes.hpp"
#include "support/findings.hpp"
#include "support/plan_promises.hpp"

namespace clfit::test {
namespace {

using ops::BlurArray;
using BlurPlace = ops::ImagePlace;

ops::BlurSpec square_blur(std::uint64_t side, std::uint64_t radius, BlurPlace place = BlurPlace::host) {
  const ops::BlurAxis axis{side, 2 * radius + 1};
  return {.x = axis,
          .y = axis,
          .source = {place, side},
          .target = {place, side},
          .fusion = ops::Fusion::with_built_in_taps};
}

ops::BlurPlan plan_one_page(const ops::BlurSpec& spec, const plan::Budget& budget) {
  return ops::plan_blur(
      1, [&](std::size_t) { return ops::BlurPage{&spec}; }, budget);
}

TEST(BlurPlan, EachPageIsCutAloneAndAPieceIsPlannedWithoutTheOtherPages) {
  const std::array specs{square_blur(10, 2), square_blur(1000, 2), square_blur(10, 2)};
  const std::array<std::uint64_t, 3> offsets_bytes{0, 400, 4'000'400};
  std::set<std::size_t> asked;
  const auto page_at = [&](std::size_t page) {
    asked.insert(page);
    return ops::BlurPage{&specs.at(page), offsets_bytes.at(page)};
  };
  const plan::Budget budget{1_GiB, 416'000};
  const ops::BlurPlan whole = ops::plan_blur(3, page_at, budget);
  ASSERT_EQ(whole.plan.step_count(), 12U);
  EXPECT_EQ(whole.plan.box(11), (Box{Interval{0, 10}, {0, 10}, {2, 3}}));

  asked.clear();
  const ops::BlurPlan last = ops::plan_blur(3, page_at, budget, {{&whole.plan.slices().back().part, 1}});
  ASSERT_EQ(last.plan.step_count(), 1U);
  EXPECT_EQ(last.plan.windows(0)[BlurArray::target].region, (Region{4'000'400, 400}));
  EXPECT_FALSE(asked.contains(1));
}

TEST(BlurPlan, AnImageThatFitsIsOneFusedSlice) {
  const ops::BlurPlan blur = plan_one_page(square_blur(1000, 8), {8'000'000, 4'000'000});
  EXPECT_EQ(blur.plan.step_count(), 1U);
  EXPECT_TRUE(blur.steps.front().is_fused);
  EXPECT_EQ(blur.plan.cut_reason(), "");
}

TEST(BlurPlan, EachStripCarriesItsHaloRows) {
  const ops::BlurPlan blur = plan_one_page(square_blur(1000, 2), {1_GiB, 416'000});
  ASSERT_EQ(blur.plan.step_count(), 10U);
  EXPECT_EQ(blur.plan.box(1)[0], (Interval{100, 200}));
  EXPECT_EQ(blur.plan.windows(1)[BlurArray::source].region, elements_region({98'000, 202'000}, 4));
  EXPECT_THAT(blur.plan.cut_reason(), testing::HasSubstr("allocation limit"));
}

TEST(BlurPlan, StripsThatAreNotCopiedTakeTheWholeBudget) {
  ops::BlurSpec spec = square_blur(1000, 2);
  EXPECT_LE(plan_one_page(spec, {900'000, 900'000}).plan.needed_bytes(), 300'000U);
  spec.is_in_place = true;
  EXPECT_EQ(plan_one_page(spec, {900'000, 900'000}).plan.step_count(), 10U);
}

TEST(BlurPlan, AStripAtTheEdgeOfAWrappedImageTakesRowsFromTheOtherEdge) {
  ops::BlurSpec spec = square_blur(1000, 2);
  spec.x.wraps = spec.y.wraps = true;
  const ops::BlurPlan blur = plan_one_page(spec, {1_GiB, 416'000});
  EXPECT_EQ(blur.steps.front().source_rows, (Interval{998, 1102}));
  EXPECT_TRUE(blur.wraps_round);
}

TEST(BlurPlan, StripsBecomeTilesWhenTheirHaloRowsDoNotFit) {
  const ops::BlurPlan blur = plan_one_page(square_blur(10'000, 20), {2_MiB, 1_MiB});
  EXPECT_TRUE(blur.steps.front().is_fused);
  EXPECT_LT(blur.plan.box(0)[1].size(), 10'000U);
  EXPECT_LT(blur.plan.step_count(), 520U);
}

TEST(BlurPlan, ThePassesPartWhenNotEvenOnePixelsHaloFits) {
  const ops::BlurPlan blur = plan_one_page(square_blur(300, 80), {128_KiB, 64_KiB});
  EXPECT_FALSE(blur.steps.front().is_fused);
  EXPECT_GT(blur.plan.step_count(), blur.plan.slices().size());
}

TEST(BlurPlan, AStreamTakesSmallStepsWhateverTheBudget) {
  ops::BlurSpec spec = square_blur(40'000, 8, BlurPlace::stream);
  spec.preferred_step_bytes = 64_MiB;
  EXPECT_LE(plan_one_page(spec, {100_GiB, 100_GiB}).plan.needed_bytes(), 64_MiB);
}

TEST(BlurPlan, RefusesAPlanThatWouldFillTheHostsMemory) {
  expect_finding("does-not-fit", {"steps", "memory_bytes"}, [] {
    plan_one_page(square_blur(1'000'000, 2), {4_KiB, 4_KiB});
  });
  // With a single tap, a buffer of one row makes a step of each row.
  ops::BlurSpec spec = square_blur(1024, 0);
  spec.y.pixels = 3'000'000;
  expect_finding("does-not-fit", {"takes 3000000 steps; the limit is 2097152"}, [&] {
    plan_one_page(spec, {1_GiB, 4096});
  });
}

TEST(BlurPlan, KeepsThePromisesOrNamesLimitsThatDo) {
  check_property(150, [] {
    const bool wraps = draw(0, 1) == 0;
    ops::BlurSpec spec{.x = {draw(1U, 24U), draw(1U, 40U), wraps},
                       .y = {draw(1U, 16U), draw(1U, 20U), wraps},
                       .channels = draw(1U, 4U),
                       .sample_bytes = 1U << draw(0U, 2U),
                       .fusion = static_cast<ops::Fusion>(draw(0, 2)),
                       .lanes = 1U << draw(0U, 4U)};
    spec.source = {static_cast<BlurPlace>(draw(0, 2)), spec.x.pixels * spec.channels + draw(0U, 3U)};
    spec.target = {BlurPlace::host, spec.x.pixels * spec.channels + draw(0U, 3U)};
    plan::Budget budget{draw(64U, 127U) << draw(0U, 8U), draw(64U, 127U) << draw(0U, 7U), 16};
    ops::BlurPlan blur;
    try {
      blur = plan_one_page(spec, budget);
    } catch (const Error& error) {
      blur = plan_one_page(spec, recommended_budget(error, budget));
    }
    if (draw(0, 1) == 0) {
      const std::vector<Piece> pieces = pieces_of(blur.plan);
      const auto page_at = [&](std::size_t) { return ops::BlurPage{&spec}; };
      blur = ops::plan_blur(1, page_at, plan::Budget(blur.plan.budget()), {pieces, draw(1U, 50U)});
    }
    RC_ASSERT(blur.steps.size() == blur.plan.step_count());
    assert_within_limits(blur.plan);
    RC_ASSERT(assert_written_once(blur.plan, BlurArray::target) ==
              spec.x.pixels * spec.y.pixels * spec.pixel_bytes());
  });
}

}  // namespace
}  // namespace clfit::test
