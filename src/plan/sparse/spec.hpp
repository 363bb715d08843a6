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
