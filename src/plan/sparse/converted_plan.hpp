// Plans the product of one vector and a sparse matrix that has been converted to blocks of rows.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/plan.hpp"
#include "plan/sparse/spec.hpp"

namespace clfit::plan {

/// Every this many entries share a base column, and a block has a multiple of them.
inline constexpr std::uint64_t entries_per_base = 32;

/// The sizes of a converted matrix. An entry is a nonzero, or padding.
struct BlockLayout {
  /// For each block, and then for the end.
  std::vector<std::uint64_t> first_rows{0};
  std::vector<std::uint64_t> first_entries{0};
  std::uint64_t block_bytes = 0;  ///< Of the record that describes a block. There is one for the end too.
  std::uint64_t index_bytes = 0;  ///< For each entry.
  std::uint64_t value_bytes = 0;

  [[nodiscard]] std::size_t block_count() const { return first_rows.size() - 1; }
};

/// The arrays of the plan, in its order.
struct ConvertedArray {
  enum : std::size_t { blocks, indices, bases, values, x, y, count };
};

/// A step's box is its rows, its entries and its blocks. As much of the matrix as fits is kept on the device.
/// Empty if x, with one block, exceeds the limits.
std::optional<Plan> plan_converted(const BlockLayout& layout, std::uint64_t columns,
                                   const SparseOperands& operands, const Budget& budget);

}  // namespace clfit::plan
