// Strided runs of bytes that a kernel may touch.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace clfit {

/// The bytes at offset_bytes + i * levels[0].pitch_bytes + j * levels[1].pitch_bytes + [0, run_bytes),
/// counted from an array's start, as far as they lie in [begin_bytes, end_bytes). They may lie outside the
/// array.
///
/// A level that is not used has a count of 1, and comes last. One that is used has a pitch above the extent
/// of all that it repeats. Every offset and extent is below 2^62 in magnitude.
struct ByteRuns {
  struct Level {
    std::uint64_t count = 1;
    std::uint64_t pitch_bytes = 0;

    bool operator==(const Level&) const = default;
  };

  std::int64_t offset_bytes = 0;
  std::uint64_t run_bytes = 0;
  std::array<Level, 2> levels;
  /// These are never wider than the runs. They are narrower where a condition, such as i < n, cuts those off.
  std::int64_t begin_bytes = 0;
  std::int64_t end_bytes = 0;

  bool operator==(const ByteRuns&) const = default;
};

/// What one place in the source may do to one array.
struct SiteRuns {
  std::size_t site = 0;  ///< An index into the kernel's access sites.
  bool reads = false;
  bool writes = false;
  /// If this is false, it may touch any byte, and `runs` means nothing.
  bool is_bounded = false;
  /// Every byte of `runs` is touched, whatever the arrays hold. Where each branch of a condition stores to
  /// the same bytes, one of those sites has such an entry for them all.
  bool is_certain = false;
  ByteRuns runs;
};

/// All that a box of work-items may do to one array. A site may have several entries, or none.
using Footprint = std::vector<SiteRuns>;

}  // namespace clfit
