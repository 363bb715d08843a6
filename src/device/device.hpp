// One opened device.
#pragma once

#include <cstdint>

#include "clfit/limits.hpp"
#include "device/opencl.hpp"
#include "device/quirks.hpp"

namespace clfit::device {

/// A context with a queue for kernels and one for each direction of transfer, so that all three overlap.
struct Device {
  /// With `profiling`, the events of the new queues carry times.
  Device(cl_device_id device_id, bool profiling);
  /// Runs kernels on the caller's queue, which is retained.
  Device(cl_command_queue queue, bool profiling);

  /// Returns a copy that shares the context but has three new queues, whose events carry times.
  [[nodiscard]] Device with_profiling() const;

  /// Makes a further queue that runs its commands in order.
  [[nodiscard]] QueueHandle make_queue(bool profiling) const;

  /// Makes later commands on the kernel queue wait for earlier ones, if it would not by itself.
  void keep_order() const;

  /// The fault that clfit's scheduler left in the timestamps of a finished launch, on a device with the quirk
  /// `hides_failed_launches`. It is 0 if there was none.
  [[nodiscard]] std::uint32_t board_fault(const EventHandle& launch) const;

  cl_device_id id;
  DeviceInfo info;
  Quirks quirks = quirks_of(info, info_of(id).text(CL_DEVICE_EXTENSIONS));
  ContextHandle context;
  QueueHandle kernel_queue;
  QueueHandle upload_queue;
  QueueHandle download_queue;
  bool out_of_order = false;
  /// This is estimated from the compute units and the clock, and may be off by a factor of a few. It is zero
  /// if the device does not report its clock.
  double peak_products_per_second = guess_peak();

 private:
  [[nodiscard]] double guess_peak() const;
};

/// What a result of Device::board_fault() means. A board without an error log has no other word on it.
std::string_view board_fault_cause(std::uint32_t fault);

}  // namespace clfit::device
