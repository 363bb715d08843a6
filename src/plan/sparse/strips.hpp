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
  /// runs of four, and so finds them where they were.
  Interval nonzeros;
  /// The rows of x that go with the strip.
  Interval x_rows;
  /// Instead of a run of x and the column indices, the strip gets the entry of x for each nonzero. That
  /// keeps the time linear when x does not fit and the columns are scattered.
  bool gathers_x = false;
  /// Its first tile may have begun in the strip before.
  bool starts_within_tile = false;
};

/// What Piece::summation holds.
struct SparseSummation {
  enum : std::size_t {
    used_tile_entries,  ///< Of its first tile, by the rows before it.
    lead_nonzeros,      ///< See Strip::nonzeros.
    step_nonzeros,      ///< Of a row that takes several steps; else zero.
  };
};

struct StripCut {
  std::vector<Strip> strips;
  /// How many vectors of a block go through the strips at a time.
  std::uint64_t panel_vectors = 1;
  std::string reason;
  bool moves_summation = false;
};

/// Refuses a job that cannot fit. The job has at least one row and one vector.
StripCut cut_into_strips(const SparseSpec& job, const Budget& budget);
/// Likewise for one piece, into strips of at most `most_weight` where they have several rows.
StripCut cut_into_strips(const SparseSpec& job, const Budget& budget, const Piece& piece,
                         std::uint64_t most_weight);

}  // namespace clfit::plan
