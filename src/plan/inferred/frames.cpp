#include "plan/inferred/frames.hpp"

#include <algorithm>
#include <bit>

#include "base/bytes.hpp"

namespace clfit::plan {
namespace {

/// No value that is aligned for its type straddles two pages of this size.
constexpr std::uint64_t least_page_bytes = 128;

PageFrames frames_of_size(std::span<const std::uint64_t> array_bytes, std::uint64_t page_bytes,
                          std::uint64_t room_bytes, std::uint64_t most_buffers, const Budget& budget) {
  MemoryNeed tables;
  std::uint64_t page_count = 0;
  for (const std::uint64_t bytes : array_bytes) {
    tables.add(budget.padded(page_table_bytes(bytes, page_bytes)));
    page_count += divide_up(bytes, page_bytes);
  }
  // An entry of a page table has room for this many, also once each buffer's count is rounded up.
  constexpr std::uint64_t most_frames = std::uint64_t{1} << 28U;
  const std::uint64_t unit_bytes = std::max(page_bytes, budget.alignment_bytes);
  const std::uint64_t per_buffer =
      std::min(round_down(budget.max_alloc_bytes, unit_bytes) / page_bytes, most_frames / most_buffers);
  if (tables.total_bytes > room_bytes / 2 || tables.largest_bytes > budget.max_alloc_bytes) return {};
  const std::uint64_t count = std::min({round_down(room_bytes - tables.total_bytes, unit_bytes) / page_bytes,
                                        per_buffer * most_buffers, page_count});
  return {page_bytes, count, std::min(per_buffer, count), count == page_count};
}

}  // namespace

PageFrames choose_frames(std::span<const std::uint64_t> array_bytes, std::uint64_t room_bytes,
                         std::uint64_t most_buffers, const Budget& budget) {
  // Where every page is present, large pages keep the tables in the device's caches.
  for (std::uint64_t page_bytes = 2_MiB; page_bytes >= least_page_bytes; page_bytes /= 2) {
    const PageFrames frames = frames_of_size(array_bytes, page_bytes, room_bytes, most_buffers, budget);
    if (frames.hold_all_pages && frames.count > 0) return frames;
  }
  // Otherwise each scattered access takes a frame, so pages are small, as far as their tables allow.
  const std::uint64_t usable_bytes =
      std::min(room_bytes, saturating_multiply(budget.max_alloc_bytes, most_buffers));
  for (std::uint64_t page_bytes = std::clamp(std::bit_floor(usable_bytes >> 16U), least_page_bytes, 4_KiB);
       page_bytes <= usable_bytes / 4; page_bytes *= 2) {
    const PageFrames frames = frames_of_size(array_bytes, page_bytes, room_bytes, most_buffers, budget);
    if (frames.count >= 2) return frames;
  }
  return {};
}

}  // namespace clfit::plan
