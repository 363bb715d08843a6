// A sparse matrix in another format than CSR, in host memory.
#pragma once

#include <array>
#include <cstddef>
#include <memory>

#include "clfit/sparse.hpp"
#include "plan/sparse/converted_plan.hpp"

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

}  // namespace clfit::ops
