// The faults that kernels record on the device while nobody waits for them.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "clfit/error.hpp"
#include "device/device.hpp"

namespace clfit::exec {

/// A buffer in which kernels record a fault, and what its bytes mean.
struct StatusCheck {
  cl_mem buffer = nullptr;
  std::size_t size_bytes = 0;
  std::function<std::optional<Finding>(std::span<const std::byte>)> find_fault;
};

/// Launches that were only enqueued share one of these until one of them records a fault. Whoever next waits
/// for the device reads it.
class EnqueuedCheck {
 public:
  EnqueuedCheck(device::BufferHandle buffer, StatusCheck check)
      : buffer_(std::move(buffer)), check_(std::move(check)) {}

  [[nodiscard]] cl_mem buffer() const { return buffer_(); }
  [[nodiscard]] bool has_found_fault() const;
  /// Throws if a launch that has ended recorded a fault. It needs no other lock.
  void throw_fault(const device::QueueHandle& queue);

 private:
  device::BufferHandle buffer_;
  StatusCheck check_;
  mutable std::mutex mutex_;
  std::optional<Finding> fault_;
};

/// The checks of one device that have not been read since their last launch. The device's mutex guards them.
class UnreadChecks {
 public:
  void add(const std::shared_ptr<EnqueuedCheck>& check);
  /// Throws a fault that has not been thrown yet. Every enqueued launch must have ended.
  void throw_faults(const device::QueueHandle& queue);

 private:
  std::vector<std::shared_ptr<EnqueuedCheck>> checks_;
};

}  // namespace clfit::exec
