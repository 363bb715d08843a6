// Which of an engine's devices take part in a job.
#pragma once

#include <vector>

#include "exec/schedule/shared_state.hpp"

namespace clfit::exec {

/// A slot for the engine's first device, and for each of the others unless the job cannot use them. A device
/// that is too weak to speed the job up is only a fallback. `whole` is the job's plan for the first device.
/// `buffers_anyway` says that results wait in host memory even with one device, so a fallback costs nothing.
std::vector<DeviceSlot> select_devices(const Engine& engine, const PlannedJob& whole, bool buffers_anyway);

}  // namespace clfit::exec
