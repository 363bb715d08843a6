// Where strips lie in the arrays that a kernel gets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/region.hpp"
#include "exec/operation.hpp"

namespace clfit::launch {

/// Some records of each strip, laid one after another.
struct PackedStrips {
  /// Which records each strip has here, as its layout numbers them.
  std::vector<Interval> parts;
  /// Each strip's begin and end, in records.
  std::vector<std::uint64_t> bounds;
  /// This counts the padding after the last strip too.
  std::uint64_t padded_records = 0;

  [[nodiscard]] Interval place_of(std::size_t strip) const {
    return {bounds[2 * strip], bounds[2 * strip + 1]};
  }
  [[nodiscard]] std::uint64_t end_record() const { return bounds.empty() ? 0 : bounds.back(); }
};

/// The strips that parallel arrays have in common.
struct StripLayout {
  std::size_t strip_count = 0;
  /// The records of one strip that a step with these positions gets. See plan::LockstepSpec.
  std::function<Interval(std::size_t strip, const Interval& positions)> records_of;
  /// Each strip begins at a multiple of this.
  std::uint64_t alignment_records = 1;

  [[nodiscard]] PackedStrips pack(const Interval& positions) const;
};

/// Strips that lie between these N + 1 offsets. A position is one record of each.
StripLayout layout_at_offsets(std::vector<std::uint64_t> offsets);

/// Reaches the records of an array in host memory. An offset counts the bytes of all strips, without padding.
struct StripMemory {
  std::uint64_t record_bytes = 1;
  std::function<void(std::size_t strip, std::uint64_t offset_bytes, std::span<std::byte> to)> read;
  std::function<void(std::size_t strip, std::uint64_t offset_bytes, std::span<const std::byte> from,
                     const exec::Store& store)>
      write;

  /// These two copy bytes of the packed array, from `offset_bytes` on. Padding reads as zeros.
  void read_packed(const PackedStrips& packed, std::uint64_t offset_bytes, std::span<std::byte> to) const;
  void write_packed(const PackedStrips& packed, std::uint64_t offset_bytes, std::span<const std::byte> from,
                    const exec::Store& store) const;
};

}  // namespace clfit::launch
