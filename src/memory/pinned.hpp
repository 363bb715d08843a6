// Host memory that the device reaches at the speed of the bus.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "device/device.hpp"

namespace clfit::memory {

/// A block of pinned host memory. Allocating it takes about 0.6 s for each GiB.
class PinnedBytes {
 public:
  /// `queue` maps it, and unmaps it after all that has been enqueued there.
  PinnedBytes(const device::Device& device, device::QueueHandle queue, std::size_t size_bytes);
  PinnedBytes(const PinnedBytes&) = delete;
  PinnedBytes& operator=(const PinnedBytes&) = delete;
  ~PinnedBytes();

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

 private:
  device::QueueHandle queue_;
  device::BufferHandle buffer_;
  std::span<std::byte> bytes_;
};

}  // namespace clfit::memory
