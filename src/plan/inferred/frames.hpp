// Divides the memory for paged arrays into page tables and frames.
#pragma once

#include <cstdint>
#include <span>

#include "plan/inferred/spec.hpp"

namespace clfit::plan {

/// The size of the page table of an array, before padding.
constexpr std::uint64_t page_table_bytes(std::uint64_t array_bytes, std::uint64_t page_bytes) {
  return sizeof(std::uint32_t) * std::max<std::uint64_t>(divide_up(array_bytes, page_bytes), 1);
}

/// Chooses frames for arrays of these sizes, which with their tables take at most `room_bytes`, in at most
/// `most_buffers` buffers. There are none if too few would fit.
PageFrames choose_frames(std::span<const std::uint64_t> array_bytes, std::uint64_t room_bytes,
                         std::uint64_t most_buffers, const Budget& budget);

}  // namespace clfit::plan
