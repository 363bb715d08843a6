// Gives a launch's outputs the values that they start from: zeros, or the identity of a merge.
#pragma once

#include <span>

#include "device/device.hpp"
#include "exec/operation.hpp"
#include "launch/bound_launch.hpp"

namespace clfit::launch {

/// Clears the outputs that are device arrays, and fills merged ones with their identity. The caller holds the
/// device's mutex.
void start_outputs(const BoundLaunch& launch, const device::Device& device);

/// The windows of a host output are cleared on the device. After a run, this clears what lay in none of them.
void clear_unreached_outputs(const BoundLaunch& launch, const exec::JobContext& context,
                             std::span<const Output> written);

}  // namespace clfit::launch
