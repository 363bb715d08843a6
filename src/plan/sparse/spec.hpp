// A sparse product, as its planner sees it.
#pragma once

#include <array>
#include <cstdint>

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

/// The reduction order of a piece, as Piece::summation and so the resume journal store it.
struct SparseSummation {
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
  static SparseSummation decode(const Piece& piece) {
    const auto& stored = piece.summation;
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
