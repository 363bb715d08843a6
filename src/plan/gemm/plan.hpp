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

GemmPlan plan_gemm(const GemmSpec& spec, const Budget& budget, const Request& request = {});

/// The reduction order of a piece, as Piece::summation and so the resume journal store it.
struct GemmSummation {
  std::uint64_t step_depth = 0;
  std::uint64_t pass_depth = 0;
  std::uint64_t parts = 0;
  std::uint64_t kernel_rank = 0;
  bool runs_backwards = false;  ///< The steps go through the depth from its end.

  [[nodiscard]] std::array<std::uint64_t, 4> encode() const {
    return {step_depth, pass_depth, parts, 2 * kernel_rank + (runs_backwards ? 1 : 0)};
  }
  static GemmSummation decode(const Piece& piece) {
    const auto& stored = piece.summation;
    return {stored[0], stored[1], stored[2], stored[3] / 2, stored[3] % 2 != 0};
  }
};

/// Whether the job's kernel can sum the pieces as they were planned, within the budget.
bool can_keep_summation(const GemmSpec& spec, const Budget& budget, std::span<const Piece> pieces);

}  // namespace clfit::plan
