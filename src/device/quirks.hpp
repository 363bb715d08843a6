// Behaviour of particular runtimes that no query reveals and no harmless test can find. Code elsewhere asks
// for a behaviour, and never for a vendor or a runtime.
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
  /// The compiler takes inline PTX and the -cl-nv options, and the device reports a compute capability.
  bool compiles_ptx = false;
  /// The compiler fuses a product with a sum in a later statement, unless a branch lies between them.
  bool fuses_across_statements = false;
  /// Work-groups may be larger than CL_KERNEL_WORK_GROUP_SIZE says.
  bool understates_group_size = false;
  /// Every launch is reported as a success. Device::board_fault() tells whether one failed.
  bool hides_failed_launches = false;
  /// A binary only names kernels whose logic is elsewhere, and its parameters' types may be mere sizes.
  bool binaries_hold_no_logic = false;
  /// The reported memory includes up to 10 KiB that the driver has taken for itself.
  bool overstates_free_memory = false;
  /// The memory of a freed buffer is only ever reused whole, so buffers of mixed sizes soon exhaust the
  /// device.
  bool never_splits_buffers = false;
  /// Launches of one kernel with unlike ranges must not overlap in time, even on different devices.
  bool shares_kernels_by_hash = false;
  /// On a CPU, a kernel is compiled once more for each local size, after its launch has been submitted.
  bool compiles_at_launch = false;
  /// A plain load beside an atomic update of the same word is reported as a data race.
  bool reports_benign_races = false;
};

/// `extensions` is the device's CL_DEVICE_EXTENSIONS.
Quirks quirks_of(const DeviceInfo& device, std::string_view extensions);

/// The name by which users know the device's runtime, if its platform goes by another. Otherwise it is empty.
std::string_view runtime_short_name(const DeviceInfo& device);

}  // namespace clfit::device
