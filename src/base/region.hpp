// Parts of ranges and of arrays.
#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>

namespace clfit {

/// From `begin` up to, but not including, `end`.
struct Interval {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  [[nodiscard]] constexpr std::uint64_t size() const { return empty() ? 0 : end - begin; }
  [[nodiscard]] constexpr bool empty() const { return end <= begin; }
  [[nodiscard]] constexpr Interval within(const Interval& other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  [[nodiscard]] constexpr bool overlaps(const Interval& other) const { return !within(other).empty(); }
  [[nodiscard]] constexpr Interval shifted(std::uint64_t by) const { return {begin + by, end + by}; }
  bool operator==(const Interval&) const = default;
};

using Box = std::array<Interval, 3>;

/// Bytes of an array, as OpenCL's rectangular copies see them: planes of rows of adjacent bytes.
struct Region {
  std::uint64_t offset_bytes = 0;
  std::uint64_t row_bytes = 0;
  std::uint64_t rows = 1;
  std::uint64_t row_pitch_bytes = 0;
  std::uint64_t planes = 1;
  std::uint64_t plane_pitch_bytes = 0;

  [[nodiscard]] constexpr bool contiguous() const { return rows == 1 && planes == 1; }
  /// The size does not count the gaps between rows.
  [[nodiscard]] constexpr std::uint64_t size_bytes() const { return row_bytes * rows * planes; }
  /// The span reaches from the first byte to the last, gaps included.
  [[nodiscard]] constexpr std::uint64_t span_bytes() const {
    return row_bytes + (rows - 1) * row_pitch_bytes + (planes - 1) * plane_pitch_bytes;
  }
  [[nodiscard]] constexpr Interval span() const { return {offset_bytes, offset_bytes + span_bytes()}; }

  // The outer level is the planes if there are several, and else the rows. One run has a pitch of zero.
  [[nodiscard]] constexpr std::uint64_t outer_count() const { return planes > 1 ? planes : rows; }
  [[nodiscard]] constexpr std::uint64_t outer_pitch_bytes() const {
    return planes > 1 ? plane_pitch_bytes : rows > 1 ? row_pitch_bytes : 0;
  }
  [[nodiscard]] constexpr Region outer_entry(std::uint64_t index) const {
    const Region row{offset_bytes + index * outer_pitch_bytes(), row_bytes};
    return planes > 1 ? row.repeated(rows, row_pitch_bytes) : row;
  }

  /// Whether repeated() can describe the region repeated like this: a region has only three dimensions.
  [[nodiscard]] constexpr bool can_repeat(std::uint64_t count, std::uint64_t pitch_bytes) const {
    return count <= 1 || planes == 1 || pitch_bytes == planes * plane_pitch_bytes;
  }

  /// This region `count` times, `pitch_bytes` apart, in the simplest form that describes it.
  [[nodiscard]] constexpr Region repeated(std::uint64_t count, std::uint64_t pitch_bytes) const {
    Region result = *this;
    if (count == 0 || row_bytes == 0) return {.offset_bytes = offset_bytes};
    if (count == 1) return result;
    if (contiguous() && pitch_bytes == row_bytes) {
      result.row_bytes *= count;
    } else if (contiguous()) {
      result.rows = count;
      result.row_pitch_bytes = pitch_bytes;
    } else if (planes > 1) {
      result.planes *= count;
    } else if (pitch_bytes == rows * row_pitch_bytes) {
      result.rows *= count;
    } else {
      result.planes = count;
      result.plane_pitch_bytes = pitch_bytes;
    }
    return result;
  }

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the comparison that this generates.
  auto operator<=>(const Region&) const = default;
};

/// Calls `visit` for each row of a region, with its offset in the array and its offset from the region's
/// first byte on the device, where `packed` rows lie back to back.
template <class Visitor>
void for_each_row(const Region& region, bool packed, Visitor visit) {
  for (std::uint64_t plane = 0; plane < region.planes && region.row_bytes > 0; ++plane) {
    for (std::uint64_t row = 0; row < region.rows; ++row) {
      const std::uint64_t from_first_bytes = plane * region.plane_pitch_bytes + row * region.row_pitch_bytes;
      visit(region.offset_bytes + from_first_bytes,
            packed ? (plane * region.rows + row) * region.row_bytes : from_first_bytes);
    }
  }
}

/// The bytes of some consecutive elements.
constexpr Region elements_region(const Interval& elements, std::uint64_t element_bytes) {
  return {.offset_bytes = elements.begin * element_bytes, .row_bytes = elements.size() * element_bytes};
}

}  // namespace clfit
