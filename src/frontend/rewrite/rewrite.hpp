// Rewrites a kernel so that a slice of its range sees the ids and addresses of the whole launch, and so that
// the accesses that are not proved are checked.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "frontend/access/sites.hpp"

namespace clfit::frontend {

/// How the bytes of one of the kernel's arrays lie on the device.
struct ArrayLayout {
  enum class Kind : std::uint8_t {
    whole,  ///< The parameter's buffer starts at the array's start. It is also what any other parameter has.
    shifted,  ///< The buffer holds one run of the array.
    packed,   ///< Each buffer holds one Region of the array, without its gaps.
    paged,    ///< The buffers hold some of the array's pages, which a table finds.
  };

  Kind kind = Kind::whole;
  /// The first buffer is the parameter's own argument.
  std::size_t buffer_count = 1;
  /// The most levels of gaps that a packed buffer has: 0, 1 for rows, or 2 for rows and planes.
  std::size_t gap_levels = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy misreads the comparison that this generates.
  auto operator<=>(const ArrayLayout&) const = default;
};

/// All that decides a rewritten kernel's text. No size, id or scalar is part of it.
struct Variant {
  std::vector<ArrayLayout> layouts;  ///< It has an entry for each parameter.
  /// Says for each site whether it is guarded. Any site that may reach a paged array is guarded anyway.
  std::vector<bool> guarded_sites;
  /// The NDRange is a part of the launch, so the work-item functions must answer for the whole.
  bool is_slice = false;
  /// The slice spans dimension 0, so the native functions answer for that. A compiler may know that their
  /// answers are small, and then needs no tests for overflow around a vectorized loop.
  bool has_whole_rows = false;
  /// The native global ids lack a base, because some runtimes mistreat ids from 2^31 on.
  bool has_id_base = false;
  /// The words come from a buffer, because they would overflow the device's space for parameters.
  bool has_words_in_buffer = false;
  /// Guards read page tables with atomics. That is slow, but otherwise a race detector sees them race with
  /// marks.
  bool reads_tables_atomically = false;
  /// Addresses are found and guarded without branches where the kernel allows it, so that a compiler fuses
  /// much the same products and sums as in the original. On a CPU that takes two to three times as long.
  bool avoids_branches = false;
  /// A changed kernel is declared to have this local size, so that the compiler keeps to the registers that
  /// such a group has.
  std::optional<std::array<std::size_t, 3>> required_local_size;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy misreads the comparison that this generates.
  auto operator<=>(const Variant&) const = default;
};

/// A number of 64 bits that the host gives a rewritten kernel for each launch.
struct Word {
  enum class Kind : std::uint8_t {
    // These describe the whole launch, in dimension `index`. One that it lacks has sizes of 1, and otherwise
    // 0.
    global_size,
    local_size,
    group_count,  ///< It is global_size / local_size, rounded up.
    global_offset,
    first_group,  ///< The group id of the NDRange's first work-item in the whole launch.
    id_base,      ///< An NDRange whose first true id is S is launched at the offset S - id_base.

    // These describe the array of `parameter`.
    array_bytes,
    page_shift,   ///< A page has 2^page_shift bytes, and at least 128.
    frame_shift,  ///< Each buffer of a paged array has room for at most 2^frame_shift pages.

    // These describe its buffer `index`, which holds nothing if `row_bytes` is zero.
    /// The offset in the array of the buffer's first byte. In a shifted array, it is a multiple of the size
    /// of what the parameter points to.
    start_bytes,
    row_bytes,  ///< The length of a run, or of all that a whole or shifted buffer holds.
    rows,
    row_pitch_bytes,  ///< It is at least 2 and the extent of what it repeats, even if there is one row.
    planes,
    plane_pitch_bytes,       ///< The same holds for it.
    row_pitch_reciprocal,    ///< It is reciprocal_of(row_pitch_bytes).
    plane_pitch_reciprocal,  ///< It is reciprocal_of(plane_pitch_bytes).
    row_gap_bytes,           ///< It is the row pitch less the bytes that the buffer holds of a row.
    plane_gap_bytes,         ///< It is the same for a plane.
  };

  Kind kind = Kind::global_size;
  std::size_t parameter = 0;
  std::size_t index = 0;
};

/// The high half of its product with an offset is the number of the row or plane that holds the offset,
/// provided that the gaps are as wide as plan::find_parts() makes them.
constexpr std::uint64_t reciprocal_of(std::uint64_t pitch_bytes) { return UINT64_MAX / pitch_bytes + 1; }

/// A buffer that the host gives a rewritten kernel.
struct AddedBuffer {
  enum class Kind : std::uint8_t {
    data,        ///< The buffer `index`, from 1, of the array of `parameter`.
    page_table,  ///< It has a PageEntry for each page of the array of `parameter`.
    status,      ///< It has status_bytes(), and starts with a GuardStatus.
    words,       ///< It holds the words.
  };

  Kind kind = Kind::data;
  std::size_t parameter = 0;
  std::size_t index = 0;
};

/// The bits of a 32-bit entry in a page table.
struct PageEntry {
  /// These hold one more than the page's frame, or zero if it is absent. Frame f lies in buffer
  /// f >> frame_shift, as the page at position f % 2^frame_shift.
  static constexpr std::uint32_t frame_bits = (1U << 30U) - 1;
  static constexpr std::uint32_t written = 1U << 30U;  ///< A guard sets it before the page is written.
  static constexpr std::uint32_t wanted = 1U << 31U;   ///< A guard sets it where it finds the page absent.
};

/// What guards tell the host. It starts as zeros, and only the first fault is recorded. A fault beside a miss
/// proves nothing, since a kernel that relies on lockstep may read what a stopped work-item never wrote.
struct GuardStatus {
  enum class Fault : std::uint32_t {
    none,
    outside,  ///< The access is not within the array, or not within what its buffers hold unless it is paged.
    misaligned,  ///< The access crosses the end of a page, as no access that is aligned for its type would.
  };

  std::uint32_t has_missed = 0;  ///< Some work-item found a page absent, and stopped.
  Fault fault = Fault::none;
  std::uint32_t site = 0;
  std::uint32_t parameter = 0;
  std::int64_t begin_bytes = 0;  ///< It counts from the array's start.
  std::uint64_t size_bytes = 0;
  std::uint64_t array_bytes = 0;
  std::uint64_t item[3] = {};  // NOLINT(modernize-avoid-c-arrays): the device has the same layout.
};

/// The kernel keeps its name and its parameters. `buffers` follow those, and then each of `words` as a ulong,
/// unless they are in a buffer.
struct RewrittenKernel {
  std::string text;
  std::vector<AddedBuffer> buffers;
  std::vector<Word> words;
  std::uint64_t local_bytes = 0;  ///< The local memory that it needs beyond the original's.
  /// It is false if the variant needs no change, and `text` is empty then.
  bool is_changed = false;
};

/// A work-item whose guard fails writes no more to any array, and its group stops at its next barrier. In a
/// kernel with an obstacle_to_stopping(), the work-item may go on instead. Every site is guarded then, and an
/// access that fails has no effect on any array.
///
/// The device's pointers have `address_bits`. The layouts must respect the obstacles.
RewrittenKernel rewrite(const KernelSites& sites, const Variant& variant, unsigned address_bits = 64);

/// The size of the status buffer. What follows the GuardStatus takes the accesses that must have no effect.
std::size_t status_bytes(const KernelSites& sites);

/// Says why the kernel's work-items cannot be stopped and run again, so that none of its arrays can be paged.
/// Without a variant, the answer holds whichever sites are guarded.
std::optional<Obstacle> obstacle_to_stopping(const KernelSites& sites, const Variant* variant = nullptr);
/// Says why the addresses of this parameter's array cannot be translated, so that it is neither packed nor
/// paged.
std::optional<Obstacle> obstacle_to_translating(const KernelSites& sites, std::size_t parameter,
                                                unsigned address_bits = 64);

}  // namespace clfit::frontend
