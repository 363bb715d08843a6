// Host memory that the device reaches at the speed of the bus.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "device/device.hpp"

namespace clfit::device {

/// Making it takes about 0.6 s for each GiB.
class PinnedBytes {
 public:
  /// `queue` maps it, and unmaps it after all that has been enqueued there.
  PinnedBytes(const Device& device, cl::CommandQueue queue, std::size_t size_bytes);
  PinnedBytes(const PinnedBytes&) = delete;
  PinnedBytes& operator=(const PinnedBytes&) = delete;
  ~PinnedBytes();

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

 private:
  cl::CommandQueue queue_;
  cl::Buffer buffer_;
  std::span<std::byte> bytes_;
};

/// Lends pinned memory for backups of whole windows, and keeps it for later jobs.
class PinnedPool {
 public:
  /// `device` must outlive this.
  explicit PinnedPool(const Device& device) : device_(device) {}

  /// At least that much, which is free again once the caller drops it. Null if the pool would grow past 768
  /// MiB, or the host cannot pin any more.
  std::shared_ptr<PinnedBytes> borrow(std::size_t size_bytes);

 private:
  const Device& device_;
  std::vector<std::shared_ptr<PinnedBytes>> blocks_;
};

}  // namespace clfit::device
