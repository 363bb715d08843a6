// Finds which bytes a launch touches, within a budget of time.
#pragma once

#include "layers/check/tracking/kernel_code.hpp"

namespace clfit::layer {

/// The pattern of this launch: that of an earlier one with the same range and the same integers, or a new
/// one. It lasts until the layer's lock is released.
/// The launch's `clock` decides which contents of its buffers count as known.
LaunchPattern& pattern_of(KernelRecord& kernel, const frontend::LaunchValues& values, cl_device_id device,
                          const Clock& clock);

}  // namespace clfit::layer
