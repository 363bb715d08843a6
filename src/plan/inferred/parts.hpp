// Turns a footprint into a few regions of its array, each of which can be one buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "model/byte_runs.hpp"
#include "model/plan.hpp"

namespace clfit::plan {

/// A kernel that finds its bytes among more buffers than this is better served by a page table.
inline constexpr std::size_t most_parts_of_any = 6;

struct Part {
  Region region;
  bool reads = false;
  bool writes = false;
  /// Every byte of the region is certainly written, and none is read.
  bool is_overwritten = false;

  [[nodiscard]] WindowUse use() const {
    return is_overwritten ? WindowUse::overwritten : writes ? WindowUse::as_array : WindowUse::only_read;
  }
};

struct PartRules {
  std::uint64_t array_bytes = 0;
  /// Offsets, lengths and pitches are multiples of this, so that accesses keep their alignment when packed.
  std::uint64_t unit_bytes = 1;
  /// Whether the gaps between runs are left out. If not, there is at most one part, and it has no gaps.
  bool packs = false;
  /// Whether gaps stay even where they are too small to be worth leaving out.
  bool is_exact = false;
  std::size_t most_parts = most_parts_of_any;
};

/// Appends regions that hold exactly those bytes of `runs` that lie in an array of `array_bytes`.
void append_regions(const ByteRuns& runs, std::uint64_t array_bytes, std::vector<Region>& regions);

/// Sets `parts` to at most `rules.most_parts` regions within the array, in the order of their offsets. Each
/// access of the footprint that is within the array lies in one row of some part, and a part that is written
/// shares no byte with another. A gap has at least span * pitch / 2^64 bytes, rounded down.
void find_parts(const Footprint& footprint, const PartRules& rules, std::vector<Part>& parts);

}  // namespace clfit::plan
