// The memory that a simulated board shares with its host.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

#include "accel/table/table.hpp"
#include "io/file/descriptor.hpp"

namespace clfit::accel {

/// The memory in which a simulated board's buffers lie, and the only one that its units reach.
struct BufferMemory {
  std::uint64_t host_address = 0;
  std::uint64_t unit_address = 0;
  std::uint64_t bytes = 0;
};

/// It is external memory if the board has any, and otherwise data memory.
BufferMemory buffer_memory_of(const BoardSettings& settings);

/// It reaches from the control region to the end of data memory, and starts as zeros. Offsets count from the
/// control region. External memory lies apart from that.
class BoardMemory {
 public:
  explicit BoardMemory(const BoardSettings& settings);

  /// Makes the memory a sparse regular file of zeros, in which offsets are the host's addresses. It stays at
  /// its place in this process. It may replace an earlier board's file, but no other file, and none that a
  /// board is using.
  void share_through(const std::filesystem::path& path);

  [[nodiscard]] std::span<std::byte> bytes() const { return main_.bytes; }
  /// Buffers lie here: in external memory if the board has any, and otherwise in data memory.
  [[nodiscard]] std::span<std::byte> buffers() const { return buffers_; }

  /// An aligned word, which another process may be using.
  [[nodiscard]] std::atomic_ref<std::uint32_t> word(std::uint64_t offset) const {
    return std::atomic_ref(*reinterpret_cast<std::uint32_t*>(main_.bytes.data() + offset));
  }

 private:
  /// The whole pages around some of the host's addresses.
  struct Mapping {
    Mapping(std::uint64_t host_address, std::uint64_t size_bytes);
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;
    ~Mapping();

    void share_through(const io::Descriptor& file, const std::filesystem::path& path) const;

    std::uint64_t address;
    std::span<std::byte> pages;
    std::span<std::byte> bytes;
  };

  io::Descriptor file_;  ///< It stays open to keep the lock against other boards.
  Mapping main_;
  std::optional<Mapping> external_;
  std::span<std::byte> buffers_;
};

}  // namespace clfit::accel
