// A sparse product, as its planner sees it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "clfit/views.hpp"
#include "plan/dense_placement.hpp"

namespace clfit::plan {

/// What can differ between two products with one matrix.
struct SparseOperands {
  std::uint64_t vectors = 1;
  DensePlacement x;
  DensePlacement y;
  bool reads_y = false;
  /// The most rows plus nonzeros that the kernel takes as one tile; at least 8.
  std::uint64_t tile_entries = 1024;
  /// Whether the buffers of x and y start where the kernel's widest loads may.
  bool are_aligned = true;

  bool operator==(const SparseOperands&) const = default;
};

/// The offsets and column indices must be valid.
struct SparseSpec {
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
  IndexView row_offsets;
  IndexView column_indices;
  std::uint64_t value_bytes = 8;
  bool keeps_matrix = false;
  SparseOperands operands;
  /// The device reads the matrix in the host's memory, so keeping a part of it would spare nothing.
  bool is_read_in_place = false;
  /// The most rows plus nonzeros of a step: kernels count within a step in 32 bits.
  std::uint64_t max_step_entries = (std::uint64_t{1} << 31U) - 1;

  [[nodiscard]] std::uint64_t offset(std::uint64_t row) const { return row_offsets[row]; }
};

/// Where a tile starts, counted from the start of its step. It is laid out as in spmv_common.cl.
///
/// Tiles balance the load within a step. A tile is a run of consecutive entries, where each nonzero and each
/// row's end is one entry, so neither long rows nor empty ones make a tile slow. It finishes the rows that
/// end in it. What it holds of a row that goes on is its carry; a second kernel adds each split row's
/// carries, in order.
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

/// The reduction order of a piece, as Piece::reduction_order and so the resume journal store it.
struct SparseReductionOrder {
  /// How much of the piece's first tile the rows before it have used.
  std::uint64_t used_tile_entries = 0;
  /// How far before its first row the piece's loads start; see Strip::nonzeros.
  std::uint64_t lead_nonzeros = 0;
  /// The nonzeros in each step of a row that takes several; zero otherwise.
  std::uint64_t step_nonzeros = 0;
  /// The piece was planned for the converted matrix, whose kernel sums in another order than those for CSR.
  bool is_converted = false;

  [[nodiscard]] std::array<std::uint64_t, 4> encode() const {
    return {used_tile_entries, lead_nonzeros, step_nonzeros, is_converted ? 1U : 0U};
  }
  static SparseReductionOrder decode(const Piece& piece) {
    const auto& stored = piece.reduction_order;
    return {stored[0], stored[1], stored[2], stored[3] != 0};
  }
};

/// The arrays of a sparse plan, in its order.
struct SparseArray {
  enum : std::size_t {
    row_offsets,
    column_indices,
    values,
    tiles,
    split_rows,
    carries,
    x,
    gathered_x,
    y,
    count
  };
};
inline constexpr std::array<const char*, SparseArray::count> sparse_array_names{
    "row_offsets", "column_indices", "values", "tiles", "split_rows", "carries", "x", "x, gathered", "y"};

}  // namespace clfit::plan
