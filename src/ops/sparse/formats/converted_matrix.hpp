// A sparse matrix in another format than CSR, in host memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "clfit/sparse.hpp"
#include "plan/sparse/plan.hpp"

namespace clfit::ops {

struct ConvertedMatrix {
  /// Sizes the arrays for the layout. They are left for the converter to fill.
  void allocate() {
    const std::uint64_t entries = layout.first_entries.back();
    const std::array sizes_bytes{
        (layout.block_count() + 1) * layout.block_bytes, entries * layout.index_bytes,
        entries / plan::entries_per_base * sizeof(std::uint32_t), entries * layout.value_bytes};
    for (std::size_t array = 0; array < arrays.size(); ++array)
      arrays.at(array) = std::make_unique_for_overwrite<Line[]>(sizes_bytes.at(array) / sizeof(Line) + 1);
  }

  template <class Element = std::byte>
  [[nodiscard]] Element* data(std::size_t array) const {
    return reinterpret_cast<Element*>(arrays.at(array).get());
  }

  /// The unit of allocation, which is aligned for the kernels' widest loads.
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };

  SparseFormat format = SparseFormat::csr;
  plan::BlockLayout layout;
  /// They are in the order of plan::ConvertedArray.
  std::array<std::unique_ptr<Line[]>, plan::ConvertedArray::x> arrays;
  /// The most sums that a block of column_blocks holds in local memory.
  std::uint64_t slot_count = 0;
};

/// The result is empty if it would have more than `most_entries` in all, or `most_rounds` in a block. The
/// matrix must be valid, and have at most 2^32 columns.
std::optional<ConvertedMatrix> to_sliced_ell(const detail::CsrOperand& matrix, std::uint64_t most_entries,
                                             std::uint64_t most_rounds);

/// The slots that a column block has for spreading its long rows.
inline constexpr std::uint64_t spare_slot_count = 512;

/// Blocks have nearly equal numbers of nonzeros, and come in a multiple of `compute_units`. `most_slots` is
/// above spare_slot_count and below 2^16. The matrix is valid, and has at most 2^32 columns and no row of
/// 2^24 nonzeros.
ConvertedMatrix to_column_blocks(const detail::CsrOperand& matrix, std::uint64_t most_slots,
                                 std::uint64_t compute_units);

}  // namespace clfit::ops
