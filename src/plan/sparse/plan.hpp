// Plans a sparse product, for CSR arrays or for a matrix that has been converted to blocks of rows.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/plan.hpp"
#include "plan/sparse/spec.hpp"
#include "plan/sparse/strips.hpp"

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

/// Every this many entries share a base column, and a block has a multiple of them.
inline constexpr std::uint64_t entries_per_base = 32;

/// The sizes of a converted matrix. An entry is a nonzero, or padding.
struct BlockLayout {
  /// Where each block starts, and then where the last one ends.
  std::vector<std::uint64_t> first_rows{0};
  std::vector<std::uint64_t> first_entries{0};
  std::uint64_t block_bytes = 0;  ///< The size of a block's record. One more record marks the end.
  std::uint64_t index_bytes = 0;  ///< The size of an entry's index.
  std::uint64_t value_bytes = 0;

  [[nodiscard]] std::size_t block_count() const { return first_rows.size() - 1; }
};

/// The arrays of a plan for a converted matrix, in its order.
struct ConvertedArray {
  enum : std::size_t { blocks, indices, bases, values, x, y, count };
};

/// Plans the product with one vector. A step's box is its rows, its entries and its blocks. As much of the
/// matrix as fits is kept on the device. The slices' pieces are in the terms of plan_sparse(), so that the
/// CSR arrays can take them over. The result is empty if x and one block exceed the limits, or if a piece was
/// not planned for this layout.
std::optional<Plan> plan_converted(const BlockLayout& layout, const SparseSpec& spec, const Budget& budget,
                                   const Request& request);

}  // namespace clfit::plan
