// Cuts a sparse matrix into strips that fit a budget.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/budget.hpp"
#include "model/piece.hpp"
#include "plan/sparse/spec.hpp"

namespace clfit::plan {

/// Whole rows, or a part of one row that is too long to fit.
struct Strip {
  Interval rows;
  /// A strip of a piece starts up to three nonzeros before its first row. The GPU's kernel adds in aligned
  /// runs of four, and this keeps those runs, and so the bits, as they are in the whole job.
  Interval nonzeros;
  /// The rows of x that go with the strip.
  Interval x_rows;
  /// Instead of a run of x and the column indices, the strip gets the entry of x for each nonzero. That
  /// keeps the time linear when x does not fit and the columns are scattered.
  bool gathers_x = false;
  /// Its first tile may have begun in the strip before.
  bool starts_within_tile = false;
};

struct StripCut {
  std::vector<Strip> strips;
  /// How many vectors of a block go through the strips at a time.
  std::uint64_t panel_vectors = 1;
  std::string reason;
  /// The piece's reduction order did not fit, so the last bits may differ.
  bool moves_reduction_order = false;
};

/// Cuts a product that has at least one row and one vector. Refuses one that cannot fit.
StripCut cut_into_strips(const SparseSpec& spec, const Budget& budget);
/// Cuts one piece. A strip of several rows weighs at most `most_weight`.
StripCut cut_into_strips(const SparseSpec& spec, const Budget& budget, const Piece& piece,
                         std::uint64_t most_weight);

}  // namespace clfit::plan
