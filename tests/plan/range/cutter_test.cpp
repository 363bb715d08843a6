#include "plan/range/cutter.hpp"

#include <gmock/gmock.h>

#include <set>
#include <utility>

#include "base/bytes.hpp"
#include "support/plan_promises.hpp"

namespace clfit::plan {
namespace {

/// Rows of 100 floats. Work-item (x, y) touches the rows from y to y + `more_rows`.
class RowsSummary : public BlockSummary {
 public:
  explicit RowsSummary(Access access, std::uint64_t more_rows = 0)
      : BlockSummary(access, 400, {{400, 0b10}}), more_rows_(more_rows) {}

  void find_block(const Box& box, std::span<Interval> block) const override {
    block[0] = {box[1].begin, box[1].end + more_rows_};
  }
  void find_widest_block(const Box& /*box*/, const Extents& tile, std::span<Interval> block) const override {
    block[0] = {0, tile[1] + more_rows_};
  }

 private:
  std::uint64_t more_rows_;
};

/// Only its layout matters.
struct LayoutSummary : BlockSummary {
  using BlockSummary::BlockSummary;
  void find_block(const Box& /*box*/, std::span<Interval> /*block*/) const override {}
  void find_widest_block(const Box& /*box*/, const Extents& /*tile*/,
                         std::span<Interval> /*block*/) const override {}
};

TEST(BlockSummary, TheRunsOfABlockAreExactlyItsBytes) {
  int gap_count = 0;
  test::check_property(300, [&] {
    const std::uint64_t element_bytes = test::draw(1U, 3U);
    std::vector<BlockSummary::Axis> axes;
    std::vector<Interval> block;
    std::set<std::uint64_t> bytes;
    for (std::uint64_t byte = 0; byte < element_bytes; ++byte) bytes.insert(byte);
    for (std::uint64_t rank = test::draw(0U, 4U), stride_bytes = element_bytes; rank > 0; --rank) {
      const std::uint64_t begin = test::draw(0U, 1U);
      block.insert(block.begin(), {begin, begin + test::draw(0U, 4U)});
      axes.insert(axes.begin(), {stride_bytes});
      for (const std::uint64_t byte : std::exchange(bytes, {})) {
        for (std::uint64_t at = begin; at < block[0].end; ++at) bytes.insert(at * stride_bytes + byte);
      }
      stride_bytes *= block[0].end + test::draw(0U, 1U);
    }
    const LayoutSummary summary(Access::read, element_bytes, axes);
    RC_ASSERT(summary.size_bytes(block) == bytes.size());
    const bool spans_them = summary.span_of(block).span() ==
                            (bytes.empty() ? Interval{} : Interval{*bytes.begin(), *bytes.rbegin() + 1});
    RC_ASSERT(spans_them);
    const std::optional<Region> runs = summary.runs_of(block);
    RC_ASSERT(runs || block.size() == 4U);
    if (!runs) return;
    RC_ASSERT(runs->size_bytes() == bytes.size());
    for (const std::uint64_t byte : bytes) RC_ASSERT(test::holds_byte(*runs, byte));
    gap_count += runs->contiguous() ? 0 : 1;
  });
  EXPECT_GT(gap_count, 30);
}

struct RangeCutterTest : testing::Test {
  /// Cuts 100 x 60 work-items, starting at row 10, and appends the steps to `plan`.
  bool cut(const BlockSummary& summary, const Budget& budget, const CutGoal& goal = {}) {
    const RangeSpec spec{.arrays = {{&summary}}, .granule = {1, 2, 1}};
    RangeWindows windows(spec, budget);
    RangeCutter cutter(windows, plan);
    const Box box{Interval{0, 100}, {10, 70}, {0, 1}};
    if (cutter.cut(box, goal)) return true;
    failure = cutter.explain(box);
    return false;
  }

  Plan plan{{{"rows"}}, {"x", "y"}, {}, ""};
  CutFailure failure;
};

TEST_F(RangeCutterTest, CutsABoxIntoEqualStepsThatFit) {
  ASSERT_TRUE(cut(RowsSummary(Access::read, 2), {1_MiB, 10'000, 16}));
  ASSERT_EQ(plan.step_count(), 3);
  EXPECT_EQ(plan.box(1)[1], (Interval{30, 50}));
  EXPECT_EQ(plan.windows(1)[0].region, elements_region({30, 52}, 400));
}

TEST_F(RangeCutterTest, AWeightLimitNeverPartsWorkItemsThatShareAnOutput) {
  ASSERT_TRUE(cut(RowsSummary(Access::write), {1_MiB, 1_MiB}, {.most_weight = 1}));
  ASSERT_EQ(plan.step_count(), 30);
  EXPECT_EQ(sides_of(plan.box(0)), (Extents{100, 2, 1}));
}

TEST_F(RangeCutterTest, OverlappingOutputsDropAGoalButDefeatABudget) {
  const RowsSummary overlapping(Access::write, 1);
  ASSERT_TRUE(cut(overlapping, {1_MiB, 1_MiB}, {.most_weight = 1000}));
  EXPECT_FALSE(cut(overlapping, {1_MiB, 10'000}));
  EXPECT_EQ(plan.step_count(), 1);
  EXPECT_EQ(plan.slices().size(), 1);
  EXPECT_THAT(
      failure.overlap,
      testing::Optional(testing::Field(
          &Overlap::second_box, testing::ElementsAre(Interval{0, 100}, Interval{12, 14}, Interval{0, 1}))));
}

TEST_F(RangeCutterTest, SaysWhatTheSmallestStepNeeds) {
  EXPECT_FALSE(cut(RowsSummary(Access::read, 2), {1000, 1000, 16}));
  EXPECT_FALSE(failure.overlap);
  EXPECT_EQ(failure.least.total_bytes, 1600);
}

}  // namespace
}  // namespace clfit::plan
