// One opened device.
#pragma once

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

  /// The same context with three new queues, whose events carry times.
  [[nodiscard]] Device with_profiling() const;

  /// A further queue that runs in order.
  [[nodiscard]] cl::CommandQueue make_queue(bool profiling) const;

  /// Makes later commands on the kernel queue wait for earlier ones, if it would not by itself.
  void keep_order() const;

  /// Whether it is an FPGA board behind PoCL's almaif driver, which reports every launch as a success.
  [[nodiscard]] bool is_almaif() const { return quirks.is_almaif_board; }
  /// The fault that clfit's scheduler left in the timestamps of a finished launch on such a board, or 0.
  [[nodiscard]] std::uint32_t board_fault(const cl::Event& launch) const;

  cl_device_id id;
  DeviceInfo info;
  Quirks quirks = quirks_of(info, query_text(info_query(clGetDeviceInfo, id), CL_DEVICE_EXTENSIONS));
  cl::Context context;
  cl::CommandQueue kernel_queue;
  cl::CommandQueue upload_queue;
  cl::CommandQueue download_queue;
  bool out_of_order = false;
  /// A guess from its compute units and clock, good to a factor of a few. Zero if it does not tell its clock.
  double peak_products_per_second = guess_peak();

 private:
  [[nodiscard]] double guess_peak() const;
};

}  // namespace clfit::device
