// Plans a sparse product.
#pragma once

#include "model/plan.hpp"
#include "plan/sparse/spec.hpp"
#include "plan/sparse/strips.hpp"
#include "plan/sparse/tiles.hpp"

namespace clfit::plan {

/// A step's box is its rows, its nonzeros and its vectors. A slice has several steps only for a row that
/// is too long to fit; each step after the first adds to y.
struct SparsePlan {
  Plan plan;
  /// Step s works on strip s % strips.size(): in a whole job, each panel of vectors goes through all of them.
  std::vector<Strip> strips;
  /// The host's side of the arrays `tiles` and `split_rows`.
  TileTables tables;

  [[nodiscard]] const Strip& strip(std::size_t step) const { return strips[step % strips.size()]; }
};

SparsePlan plan_sparse(const SparseSpec& spec, const Budget& budget, const Request& request = {});

}  // namespace clfit::plan
