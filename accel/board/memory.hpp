// The memory that a simulated board shares with its host.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <span>

#include "accel/table/table.hpp"
#include "io/file/descriptor.hpp"

namespace clfit::accel {

/// It reaches from the control region to the end of data memory, and starts as zeros. Offsets count from the
/// control region.
class BoardMemory {
 public:
  explicit BoardMemory(const BoardSettings& settings);
  BoardMemory(const BoardMemory&) = delete;
  BoardMemory& operator=(const BoardMemory&) = delete;
  ~BoardMemory();

  /// Makes the memory a sparse regular file of zeros, in which offsets are the host's addresses. It stays at
  /// its place in this process. It may replace an earlier board's file, but no other file, and none that a
  /// board is using.
  void share_through(const std::filesystem::path& path);

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

  /// An aligned word, which another process may be using.
  [[nodiscard]] std::atomic_ref<std::uint32_t> word(std::uint64_t offset) const {
    return std::atomic_ref(*reinterpret_cast<std::uint32_t*>(bytes_.data() + offset));
  }

 private:
  std::uint64_t address_;
  io::Descriptor file_;  ///< It stays open to keep the lock against other boards.
  std::span<std::byte> mapping_;
  std::span<std::byte> bytes_;
};

}  // namespace clfit::accel
