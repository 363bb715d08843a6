// A dense matrix in memory, and the blocks of it that steps use.
#pragma once

#include <cstdint>
#include <utility>

#include "model/plan.hpp"

namespace clfit::plan {

/// Where the elements of a matrix lie. One of the two strides is always 1.
struct DensePlacement {
  std::uint64_t row_stride_elements = 1;
  std::uint64_t column_stride_elements = 1;
  bool on_device = false;

  [[nodiscard]] DensePlacement transposed() const {
    return {column_stride_elements, row_stride_elements, on_device};
  }
  bool operator==(const DensePlacement&) const = default;
};

inline Window block_window(const DensePlacement& placement, const Interval& rows, const Interval& columns,
                           std::uint64_t element_bytes, const Budget& budget) {
  std::pair inner{columns.size(), placement.column_stride_elements * element_bytes};
  std::pair outer{rows.size(), placement.row_stride_elements * element_bytes};
  const Region element{columns.begin * inner.second + rows.begin * outer.second, element_bytes};
  if (placement.column_stride_elements != 1) std::swap(inner, outer);
  const Region region = element.repeated(inner.first, inner.second).repeated(outer.first, outer.second);
  return {region, placement.on_device ? 0 : budget.padded(region.size_bytes())};
}

/// Where a kernel finds a block in the buffer of its window, in elements.
struct BlockInBuffer {
  std::uint64_t start;
  std::uint64_t row_stride;
  std::uint64_t column_stride;
};

inline BlockInBuffer block_in_buffer(const DensePlacement& placement, const Interval& rows,
                                     const Interval& columns) {
  if (placement.on_device) {
    return {rows.begin * placement.row_stride_elements + columns.begin * placement.column_stride_elements,
            placement.row_stride_elements, placement.column_stride_elements};
  }
  if (placement.column_stride_elements == 1) return {0, columns.size(), 1};
  return {0, 1, rows.size()};
}

}  // namespace clfit::plan
