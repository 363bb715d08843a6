#include "plan/sparse/plan.hpp"

#include <numeric>

#include "base/bytes.hpp"
#include "support/findings.hpp"
#include "support/plan_promises.hpp"
#include "support/random_csr.hpp"

namespace clfit::test {
namespace {

using plan::SparseArray;

plan::SparseSpec job_of(const RandomPattern<>& pattern) {
  return {pattern.rows, pattern.columns, pattern.row_offsets, pattern.column_indices};
}

/// Rows of `length` nonzeros next to the diagonal.
RandomPattern<> band_of(std::size_t rows, std::size_t length) {
  RandomPattern<> pattern(rows, rows + length, 0, 1);
  pattern.column_indices.clear();
  for (std::size_t row = 0; row <= rows; ++row) pattern.row_offsets[row] = static_cast<int>(row * length);
  for (std::size_t entry = 0; entry < rows * length; ++entry) {
    pattern.column_indices.push_back(static_cast<int>(entry / length + entry % length));
  }
  return pattern;
}

plan::DensePlacement draw_placement(std::uint64_t rows, std::uint64_t vectors) {
  const auto gap = draw<std::uint64_t>(0, 1);
  const bool on_device = draw(0, 4) == 0;
  if (draw(0, 1) == 0) return {vectors + gap, 1, on_device};
  return {1, rows + gap, on_device};
}

plan::SparseSpec draw_job(const RandomPattern<>& pattern) {
  plan::SparseSpec job = job_of(pattern);
  const std::uint64_t vectors = draw(0, 1) == 0 ? 1 : draw<std::uint64_t>(1, 9);
  job.value_bytes = 4U << draw(0U, 2U);
  job.keeps_matrix = draw(0, 1) == 0;
  job.operands = {vectors, draw_placement(pattern.columns, vectors), draw_placement(pattern.rows, vectors),
                  draw(0, 1) == 0, draw<std::uint64_t>(8, 200)};
  if (draw(0, 5) == 0) job.max_step_entries = draw<std::uint64_t>(100, 1000);
  return job;
}

void assert_tiles_cover_the_step(const plan::SparseSpec& job, const plan::SparsePlan& sparse,
                                 std::size_t step) {
  const Region& region = sparse.plan.windows(step)[SparseArray::tiles].region;
  const auto tiles =
      std::span(sparse.tables.starts)
          .subspan(region.offset_bytes / sizeof(plan::TileStart), region.row_bytes / sizeof(plan::TileStart));
  RC_ASSERT(tiles.front().row == 0U && tiles.front().nonzero == 0U);
  RC_ASSERT(tiles.back().row == sparse.strip(step).rows.size() &&
            tiles.back().nonzero == sparse.strip(step).nonzeros.size());
  for (std::size_t tile = 1; tile < tiles.size(); ++tile) {
    const std::uint64_t entries =
        tiles[tile].row - tiles[tile - 1].row + tiles[tile].nonzero - tiles[tile - 1].nonzero;
    RC_ASSERT(entries > 0 && entries <= job.operands.tile_entries);
  }
}

void assert_sparse_promises(const plan::SparseSpec& job, const plan::SparsePlan& sparse) {
  const plan::Plan& plan = sparse.plan;
  assert_within_limits(plan);
  RC_ASSERT(assert_written_once(plan, SparseArray::y) == job.rows * job.operands.vectors * job.value_bytes);
  std::vector<int> uses(job.offset(job.rows) * job.operands.vectors);
  for (std::size_t step = 0; step < plan.step_count(); ++step) {
    const auto& [rows, nonzeros, vectors] = plan.box(step);
    RC_ASSERT(rows.size() + nonzeros.size() <= job.max_step_entries);
    assert_tiles_cover_the_step(job, sparse, step);
    bool has_its_x = true;
    for (std::uint64_t nonzero = nonzeros.begin; nonzero < nonzeros.end; ++nonzero) {
      for (std::uint64_t vector = vectors.begin; vector < vectors.end; ++vector) {
        ++uses[nonzero * job.operands.vectors + vector];
        const std::uint64_t element = job.column_indices[nonzero] * job.operands.x.row_stride_elements +
                                      vector * job.operands.x.column_stride_elements;
        has_its_x &= sparse.strip(step).gathers_x ||
                     holds_byte(plan.windows(step)[SparseArray::x].region, element * job.value_bytes);
      }
    }
    RC_ASSERT(has_its_x);
  }
  const auto first_used = uses.begin() + static_cast<std::ptrdiff_t>(job.offset(0) * job.operands.vectors);
  RC_ASSERT(std::count(first_used, uses.end(), 1) == uses.end() - first_used);
}

TEST(SparsePlan, KeepsItsPromisesOrNamesTheSmallestLimitsThatWould) {
  check_property(400, [] {
    const RandomPattern<> pattern(draw(1U, 120U), draw(1U, 600U), draw(0U, 900U), draw(0U, 100000U));
    const plan::SparseSpec job = draw_job(pattern);
    plan::Budget budget{std::uint64_t{draw(64U, 127U)} << draw(0U, 12U),
                        std::uint64_t{draw(64U, 127U)} << draw(0U, 10U), 16U << draw(0U, 4U)};
    try {
      assert_sparse_promises(job, plan_sparse(job, budget));
    } catch (const Error& error) {
      budget = recommended_budget(error, budget);
      assert_sparse_promises(job, plan_sparse(job, budget));
      RC_ASSERT_THROWS_AS(plan_sparse(job, {budget.memory_bytes - 1, unlimited, budget.alignment_bytes}),
                          Error);
      RC_ASSERT_THROWS_AS(plan_sparse(job, {1_GiB, budget.max_alloc_bytes - 1, budget.alignment_bytes}),
                          Error);
    }
  });
}

TEST(SparsePlan, AJobThatFitsIsOneSlice) {
  const auto pattern = band_of(1000, 5);
  const plan::Plan plan = plan_sparse(job_of(pattern), {100_KiB, 64_KiB}).plan;
  EXPECT_EQ(plan.slices().size(), 1U);
  EXPECT_EQ(plan.cut_reason(), "");
}

TEST(SparsePlan, NamesTheLimitThatForcedTheCut) {
  const auto pattern = band_of(1000, 5);
  const auto reason = [&](const plan::Budget& budget) {
    return plan_sparse(job_of(pattern), budget).plan.cut_reason();
  };
  using testing::HasSubstr;
  EXPECT_THAT(reason({1_MiB, 16_KiB}),
              AllOf(HasSubstr("allocation limit"), HasSubstr("values"), Not(HasSubstr("budget"))));
  EXPECT_THAT(reason({64_KiB, 1_MiB}), AllOf(HasSubstr("memory budget"), Not(HasSubstr("allocation"))));
}

TEST(SparsePlan, StripsAreBalancedByBytesAndTwoFitAtOnce) {
  auto pattern = band_of(4000, 20);
  // The first half of the rows gives its nonzeros to a tenth of them.
  for (std::size_t row = 0; row < 2000; ++row)
    pattern.row_offsets[row] = static_cast<int>(std::min<std::size_t>(row, 200) * 200);
  const plan::Plan plan = plan_sparse(job_of(pattern), {512_KiB, 512_KiB}).plan;
  std::vector<std::uint64_t> bytes(plan.step_count());
  for (std::size_t step = 0; step < plan.step_count(); ++step) {
    for (const plan::Window& window : plan.windows(step)) bytes[step] += window.device_bytes;
  }
  ASSERT_GT(bytes.size(), 3U);
  EXPECT_GT(*std::min_element(bytes.begin(), bytes.end()) * 10,
            *std::max_element(bytes.begin(), bytes.end()) * 9);
  EXPECT_LE(plan.needed_bytes(2), 512_KiB);
}

TEST(SparsePlan, ABandedMatrixGetsOnlyItsBandOfALargeX) {
  const auto pattern = band_of(20000, 5);
  const plan::SparsePlan sparse = plan_sparse(job_of(pattern), {64_KiB, 16_KiB});
  for (const plan::Strip& strip : sparse.strips) {
    EXPECT_FALSE(strip.gathers_x);
    EXPECT_EQ(strip.x_rows, (Interval{strip.rows.begin, strip.rows.end + 4}));
  }
}

TEST(SparsePlan, ARowAboveTheLimitIsOneSliceOfSeveralSteps) {
  const auto pattern = band_of(1, 10000);
  const plan::Plan plan = plan_sparse(job_of(pattern), {64_KiB, 16_KiB}).plan;
  EXPECT_EQ(plan.slices().size(), 1U);
  EXPECT_GE(plan.step_count(), 5U);
  EXPECT_THAT(describe(plan), testing::HasSubstr("slice 0, step 4: rows 0:1"));
}

TEST(SparsePlan, ARepeatedMatrixFarAboveTheBudgetLeavesRoomToKeepABusBusy) {
  const auto pattern = band_of(6000, 50);
  plan::SparseSpec job = job_of(pattern);
  job.keeps_matrix = true;
  const auto plan = plan_sparse(job, {512_KiB, 512_KiB, 128, 0, 128_MiB}).plan;
  EXPECT_GT(plan.kept_bytes(), 0U);
  EXPECT_LE(plan.needed_bytes(plan::most_streaming_steps), 512_KiB);
}

TEST(SparsePlan, ARepeatedMatrixKeepsMostOfTheBudgetFilled) {
  const auto pattern = band_of(2000, 50);
  plan::SparseSpec job = job_of(pattern);
  job.keeps_matrix = true;
  EXPECT_GT(plan_sparse(job, {512_KiB, 512_KiB}).plan.kept_bytes(), 300_KiB);
  EXPECT_GT(plan_sparse(job, {1100_KiB, 1100_KiB, 128, 0, 128_MiB}).plan.kept_bytes(), 650_KiB);
  EXPECT_GE(plan_sparse(job, {1300_KiB, 64_KiB}).plan.kept_bytes(), 2000U * 50 * 12);
}

}  // namespace
}  // namespace clfit::test
