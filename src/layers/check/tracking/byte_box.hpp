// The bytes that a transfer covers, in a buffer or in host memory.
#pragma once

#include "base/arithmetic.hpp"
#include "base/byte_set.hpp"

namespace clfit::layer {

/// Slices of rows of bytes. A plain transfer is one row.
struct ByteBox {
  std::uint64_t start = 0;
  std::uint64_t row_bytes = 0;
  std::uint64_t rows = 1;
  std::uint64_t planes = 1;
  std::uint64_t row_pitch = 0;
  std::uint64_t slice_pitch = 0;

  bool operator==(const ByteBox&) const = default;

  /// Takes the arguments of the clEnqueue...Rect calls. A pitch of 0 means tightly packed, and sums saturate
  /// at 64 bits.
  static ByteBox of_rect(const std::size_t* origin, const std::size_t* region, std::uint64_t row_pitch,
                         std::uint64_t slice_pitch) {
    if (row_pitch == 0) row_pitch = region[0];
    if (slice_pitch == 0) slice_pitch = saturating_multiply(region[1], row_pitch);
    ByteBox box{origin[0], region[0], region[1], region[2], row_pitch, slice_pitch};
    box.start = box.row_start(origin[1], origin[2]);
    return box;
  }
  static ByteBox at(const void* address, std::uint64_t size_bytes) {
    return {reinterpret_cast<std::uintptr_t>(address), size_bytes};
  }

  [[nodiscard]] ByteBox shifted(std::uint64_t bytes) const {
    ByteBox box = *this;
    box.start = saturating_add(start, bytes);
    return box;
  }
  [[nodiscard]] std::uint64_t row_count() const { return rows * planes; }
  /// Returns one row. `index` counts through all planes.
  [[nodiscard]] Interval row(std::uint64_t index) const {
    const std::uint64_t begin = row_start(index % rows, index / rows);
    return {begin, saturating_add(begin, row_bytes)};
  }
  [[nodiscard]] Interval hull() const {
    return {start, saturating_add(row_start(rows - 1, planes - 1), row_bytes)};
  }
  [[nodiscard]] bool is_contiguous() const { return hull().size() == row_bytes * row_count(); }

  /// Calls `visit` with each run of bytes. Past ByteSet::max_runs it stops, and returns false.
  template <class Visit>
  bool for_each_run(Visit visit) const {
    if (is_contiguous()) {
      visit(hull());
      return true;
    }
    for (std::uint64_t index = 0; index < std::min<std::uint64_t>(row_count(), ByteSet::max_runs); ++index)
      visit(row(index));
    return row_count() <= ByteSet::max_runs;
  }

 private:
  [[nodiscard]] std::uint64_t row_start(std::uint64_t row, std::uint64_t plane) const {
    return saturating_add(
        start, saturating_add(saturating_multiply(row, row_pitch), saturating_multiply(plane, slice_pitch)));
  }
};

}  // namespace clfit::layer
