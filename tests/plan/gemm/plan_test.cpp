#include "plan/gemm/plan.hpp"

#include <cmath>

#include "base/bytes.hpp"
#include "support/findings.hpp"
#include "support/plan_promises.hpp"

namespace clfit::test {
namespace {

using plan::GemmArray;

plan::GemmSpec row_major_gemm(std::uint64_t rows, std::uint64_t columns, std::uint64_t depth) {
  return {.rows = rows,
          .columns = columns,
          .depth = depth,
          .a = {depth, 1},
          .b = {columns, 1},
          .c = {columns, 1}};
}

constexpr plan::GemmKernelNeeds packing_needs{.tile_rows = 128,
                                              .tile_columns = 128,
                                              .depth_multiple = 32,
                                              .packed_a_bytes = 4,
                                              .packed_b_bytes = 8,
                                              .ample_packed_bytes = 1_GiB,
                                              .busy_tiles = 132,
                                              .least_part_depth = 512};

std::uint64_t moved_bytes(const plan::Plan& plan, std::size_t array) {
  std::uint64_t bytes = 0;
  for (std::size_t step = 0; step < plan.step_count(); ++step)
    bytes += plan.inherits(step, array) ? 0 : plan.windows(step)[array].region.size_bytes();
  return bytes;
}

TEST(GemmPlan, LargeInputsComeInWholePassesIfAskedAndTheReductionOrderStays) {
  plan::GemmSpec job = row_major_gemm(1024, 1024, 100'000);
  job.kernel = packing_needs;
  job.kernel.ample_packed_bytes = 8_MiB;
  const plan::Budget budget{.memory_bytes = 16_GiB, .max_alloc_bytes = 8_GiB};
  const plan::GemmPlan whole = plan::plan_gemm(job, budget);
  ASSERT_EQ(whole.plan.step_count(), 1U);
  const Piece piece = whole.plan.slices()[0].part;
  const plan::Plan cut =
      plan::plan_gemm(job, budget, {.pieces = {&piece, 1}, .most_input_bytes = 16_MiB}).plan;
  ASSERT_EQ(cut.slices().size(), 1U);
  EXPECT_EQ(cut.slices()[0].part, piece);
  for (std::size_t step = 0; step < cut.step_count(); ++step) {
    EXPECT_EQ(cut.box(step)[2].begin % whole.tiling.pass_depth, 0U);
    EXPECT_LE(cut.windows(step)[GemmArray::a].device_bytes + cut.windows(step)[GemmArray::b].device_bytes,
              16_MiB);
  }
}

plan::GemmSpec draw_gemm_job() {
  const auto placement = [](std::uint64_t rows, std::uint64_t columns) {
    const plan::DensePlacement by_rows{columns + draw(1U, 2U), 1, draw(0, 4) == 0};
    return draw(0, 1) == 0 ? by_rows : plan::DensePlacement{1, rows + draw(1U, 2U), by_rows.on_device};
  };
  plan::GemmSpec job{draw(0U, 60U), draw(0U, 60U), draw(0U, 60U), 4 * draw(1UL, 2UL)};
  job.a = placement(job.rows, job.depth);
  job.b = placement(job.depth, job.columns);
  job.c = placement(job.rows, job.columns);
  job.reads_c = draw(0, 1) == 0;
  job.overlaps_transfers = draw(0, 1) == 0;
  job.max_step_side = draw(20U, 100U);
  if (draw(0, 1) == 0)
    job.kernel = {draw(1U, 16U),    draw(1U, 16U), draw(1U, 8U), 8,           16,
                  draw(0U, 30000U), draw(1U, 50U), draw(1U, 2U), draw(1U, 9U)};
  return job;
}

TEST(GemmPlan, ComputesEveryTermOnceWithinTheLimitsOrNamesLimitsThatDo) {
  check_property(150, [] {
    const plan::GemmSpec job = draw_gemm_job();
    plan::Budget budget{draw(1000U, 2000U) << draw(0U, 6U), draw(300U, 600U) << draw(0U, 6U), 64};
    if (job.rows * job.columns > 0 && !plan::can_tile(job, budget)) {
      try {
        plan::plan_gemm(job, budget);
        RC_FAIL("a job that cannot be tiled was planned");
      } catch (const Error& error) {
        budget = recommended_budget(error, budget);
      }
    }
    const plan::GemmPlan gemm = plan::plan_gemm(job, budget);
    assert_within_limits(gemm.plan);
    RC_ASSERT(assert_written_once(gemm.plan, GemmArray::c) == job.rows * job.columns * job.value_bytes);
    for (const plan::Slice& slice : gemm.plan.slices()) {
      std::vector<int> uses(job.depth);
      for (std::size_t step = slice.steps.begin; step < slice.steps.end; ++step) {
        const auto& [rows, columns, depth] = gemm.plan.box(step);
        RC_ASSERT(gemm.starts_slice(step) == (step == slice.steps.begin) &&
                  std::max({rows.size(), columns.size(), depth.size()}) <= job.max_step_side);
        for (std::uint64_t term = depth.begin; term < depth.end; ++term) ++uses.at(term);
      }
      RC_ASSERT(uses == std::vector<int>(job.depth, 1));
    }
  });
}

TEST(GemmPlan, MovesLittleMoreThanTheLeastPossibleWhenNothingFits) {
  const std::uint64_t side = 8000;
  const plan::Plan plan = plan::plan_gemm(row_major_gemm(side, side, side), {16_MiB, 16_MiB}).plan;
  // No schedule that holds S elements reads fewer than 2 M N K / sqrt(S) - 2 S.
  const double bound_bytes = 4 * 2 * std::pow(side, 3) / std::sqrt(16_MiB / 4);
  EXPECT_LT(moved_bytes(plan, GemmArray::a) + moved_bytes(plan, GemmArray::b), 1.2 * bound_bytes);
  EXPECT_EQ(moved_bytes(plan, GemmArray::c), 4 * side * side);
  EXPECT_THAT(plan.cut_reason(), testing::HasSubstr("allocation limit"));
}

TEST(GemmPlan, MovesEverythingOnceWhenOneMatrixFits) {
  for (const auto& [rows, columns, depth] :
       {std::array{100000U, 300U, 200U}, {300U, 100000U, 200U}, {300U, 200U, 100000U}}) {
    const plan::Plan plan = plan::plan_gemm(row_major_gemm(rows, columns, depth), {1_MiB, 1_MiB}).plan;
    EXPECT_EQ(moved_bytes(plan, GemmArray::a), 4 * rows * depth);
    EXPECT_EQ(moved_bytes(plan, GemmArray::b), 4 * depth * columns);
  }
}

TEST(GemmPlan, PacksInPassesRatherThanCutAJobWhoseMatricesFit) {
  plan::GemmSpec job = row_major_gemm(2048, 2048, 2048);
  job.kernel = packing_needs;
  const plan::GemmPlan gemm = plan::plan_gemm(job, {60_MiB, 16_MiB});
  EXPECT_EQ(gemm.plan.step_count(), 1);
  EXPECT_EQ(gemm.tiling.pass_depth, 512);
  EXPECT_EQ(gemm.plan.needed_bytes(), 60_MiB);
}

TEST(GemmPlan, LeavesRoomForTheNextStepWhereTransfersOverlap) {
  plan::GemmSpec job = row_major_gemm(32768, 32768, 32768);
  job.kernel = packing_needs;
  job.overlaps_transfers = true;
  const plan::Plan plan = plan::plan_gemm(job, {4_GiB, 4_GiB}).plan;
  EXPECT_LE(plan.needed_bytes(2), 4_GiB);
  EXPECT_LE(moved_bytes(plan, GemmArray::a) + moved_bytes(plan, GemmArray::b), 16_GiB);
}

TEST(GemmPlan, CutsTheDepthOfASmallResultIntoPartsThatFillTheDevice) {
  plan::GemmSpec job = row_major_gemm(128, 256, 100000);
  job.kernel = packing_needs;
  EXPECT_EQ(plan::plan_gemm(job, {4_GiB, 4_GiB}).tiling.parts, 66);
}

TEST(GemmPlan, RefusesMoreStepsThanAPlanHoldsAndNamesLimitsThatDo) {
  const plan::GemmSpec job = row_major_gemm(1000000, 1000000, 1000000);
  expect_finding("does-not-fit", {"1048576 steps", "EngineOptions::memory_bytes = "}, [&] {
    plan::plan_gemm(job, {1_MiB, 1_MiB});
  });
  try {
    plan::plan_gemm(job, {1_MiB, 1_MiB});
  } catch (const Error& error) {
    EXPECT_TRUE(plan::can_tile(job, recommended_budget(error, {})));
  }
}

}  // namespace
}  // namespace clfit::test
