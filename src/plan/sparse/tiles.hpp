// Balances the load within one step of a sparse product.
//
// A tile is a run of consecutive entries, where each nonzero and each row's end is one entry, so neither
// long rows nor empty ones make a tile slow. It finishes the rows that end in it. What it holds of a row
// that goes on is its carry; a second kernel adds each split row's carries, in order.
#pragma once

#include <cstdint>
#include <vector>

#include "base/region.hpp"
#include "plan/sparse/spec.hpp"

namespace clfit::plan {

/// Where a tile starts, counted from the start of its step. It is laid out as in spmv_common.cl.
struct TileStart {
  std::uint32_t row;
  std::uint32_t nonzero;
};

/// A row whose first part lies in `tile_count` tiles before the one that finishes it.
struct SplitRow {
  std::uint32_t row;
  std::uint32_t first_tile;
  std::uint32_t tile_count;
};

struct TileTables {
  std::vector<TileStart> starts;  ///< For each step: a start for each tile, then its end.
  std::vector<SplitRow> split_rows;
};

/// A tile gives up this many entries to end between two rows, so no row of at most this many is split.
constexpr std::uint64_t slack_entries(std::uint64_t tile_entries) { return tile_entries / 4; }

/// The most tiles that a step of this many entries can have.
std::uint64_t max_tile_count(std::uint64_t entries, std::uint64_t tile_entries);

/// Appends the tiles of one step. `nonzeros` are those of `rows` and perhaps a few before, or a part of those
/// of a single row. The first tile has `used_entries` in the step before. Returns the same for the next step:
/// with that, rows are split where they would be if the two steps were one.
std::uint64_t append_tiles(const SparseSpec& spec, const Interval& rows, const Interval& nonzeros,
                           TileTables& tables, std::uint64_t used_entries = 0);

}  // namespace clfit::plan
