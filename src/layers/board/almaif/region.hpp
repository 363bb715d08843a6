// One of the board's memories, and which of its bytes are in use.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "base/arithmetic.hpp"

namespace clfit::layer::board {

/// Bytes of a region, counted from its start.
struct Block {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

class Region {
 public:
  /// Packets give its first byte the address `packet_address`. Nothing is placed before `first_free_offset`.
  Region(std::span<std::byte> bytes, std::uint64_t packet_address, std::uint64_t first_free_offset)
      : bytes_(bytes), packet_address_(packet_address), first_free_offset_(first_free_offset) {}

  /// The first free block of that size, if there is one.
  std::optional<Block> allocate(std::uint64_t bytes, std::uint64_t alignment_bytes) {
    const std::lock_guard lock(mutex_);
    std::uint64_t offset = round_up(first_free_offset_, alignment_bytes);
    for (const auto& [used_offset, used_bytes] : used_bytes_) {
      if (used_offset >= offset && used_offset - offset >= bytes) break;
      offset = round_up(used_offset + used_bytes, alignment_bytes);
    }
    if (offset > bytes_.size() || bytes > bytes_.size() - offset) return std::nullopt;
    used_bytes_[offset] = bytes;
    return Block{offset, bytes};
  }

  void free(const Block& block) {
    const std::lock_guard lock(mutex_);
    used_bytes_.erase(block.offset);
  }

  [[nodiscard]] std::byte* at(std::uint64_t offset) const { return bytes_.data() + offset; }
  [[nodiscard]] std::uint64_t packet_address(std::uint64_t offset) const { return packet_address_ + offset; }

 private:
  std::span<std::byte> bytes_;
  std::uint64_t packet_address_;
  std::uint64_t first_free_offset_;
  std::mutex mutex_;
  std::map<std::uint64_t, std::uint64_t> used_bytes_;  ///< It is keyed by the blocks' offsets.
};

}  // namespace clfit::layer::board
