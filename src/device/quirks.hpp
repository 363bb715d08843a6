// The habits of particular runtimes that no query reveals and no harmless test can find.
#pragma once

#include <string_view>

#include "clfit/limits.hpp"

namespace clfit::device {

/// quirks.cpp says which runtime has each, and how that is known.
struct Quirks {
  /// The device reports that it shares the host's memory, but has memory of its own.
  bool claims_host_memory = false;
  /// A rectangular write may never reach the device.
  bool loses_rectangular_writes = false;
  /// A buffer gets its memory bank from the first kernel argument that it is set as. It cannot be filled
  /// before that, and cannot serve an argument in another bank afterwards.
  bool banks_follow_arguments = false;
  /// The compiler takes NVIDIA's -cl-nv options and inline PTX.
  bool has_nvidia_compiler = false;
  /// Work-groups may be larger than CL_KERNEL_WORK_GROUP_SIZE says.
  bool understates_group_size = false;
  /// The device is an FPGA board behind PoCL's almaif driver.
  bool is_almaif_board = false;
  /// Launches of one kernel with unlike ranges must not overlap in time, even on different devices.
  bool shares_kernels_by_hash = false;
  /// On a CPU, a kernel is compiled once more for each local size, after its launch has been submitted.
  bool compiles_at_launch = false;
};

/// `extensions` is the device's CL_DEVICE_EXTENSIONS.
Quirks quirks_of(const DeviceInfo& device, std::string_view extensions);

}  // namespace clfit::device
