// Plans a dense product.
#pragma once

#include "model/plan.hpp"
#include "plan/gemm/spec.hpp"
#include "plan/gemm/tiling.hpp"

namespace clfit::plan {

/// A step's box is its rows, its columns and its depth. A slice is a block of C, and its steps go through
/// the depth: the first applies beta, and the others add to it.
struct GemmPlan {
  Plan plan;
  GemmTiling tiling;
  GemmScratch scratch;

  [[nodiscard]] bool starts_slice(std::size_t step) const {
    return step == 0 || plan.box(step - 1)[0] != plan.box(step)[0] ||
           plan.box(step - 1)[1] != plan.box(step)[1];
  }
};

GemmPlan plan_gemm(const GemmSpec& job, const Budget& budget, const Request& request = {});

/// The GemmSpec::kernel_rank that a piece was planned for.
std::uint64_t kernel_rank_of(const Piece& piece);
/// Whether the job's kernel can sum the pieces as they were planned, within the budget.
bool can_keep_summation(const GemmSpec& job, const Budget& budget, std::span<const Piece> pieces);

}  // namespace clfit::plan
