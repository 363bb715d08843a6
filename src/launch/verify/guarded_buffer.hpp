// Host memory in which a kernel may miss its window without doing harm.
#pragma once

#include <cstddef>
#include <span>

namespace clfit::launch {

/// Some bytes for a window and its margins, and on either side `reach_bytes` of addresses that all lead to
/// one small block. So a device that works in host memory can stray far, and that costs no memory.
class GuardedHostBuffer {
 public:
  GuardedHostBuffer(std::size_t near_bytes, std::size_t reach_bytes);
  GuardedHostBuffer(const GuardedHostBuffer&) = delete;
  GuardedHostBuffer& operator=(const GuardedHostBuffer&) = delete;
  ~GuardedHostBuffer();

  /// The bytes for the window and its margins. They are page-aligned, and at least as many as were asked for.
  [[nodiscard]] std::span<std::byte> near() const { return near_; }
  /// The block that all the other addresses lead to. It is empty if `reach_bytes` is zero.
  [[nodiscard]] std::span<std::byte> far() const { return far_; }

 private:
  std::span<std::byte> all_;
  std::span<std::byte> near_;
  std::span<std::byte> far_;
};

}  // namespace clfit::launch
