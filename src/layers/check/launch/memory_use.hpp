// Checks the memory that a launch uses, and records what it writes.
#pragma once

#include "layers/check/launch/launch.hpp"
#include "layers/check/tracking/command.hpp"

namespace clfit::layer {

/// Runs the data checks on each argument, and tells `command` which bytes the launch reads and writes.
void check_memory_use(const CheckedLaunch& launch, EnqueuedCommand& command);

/// Records what the launch writes. Call it before the launch is forwarded, since its pattern lasts only while
/// the lock is held.
void record_writes(const CheckedLaunch& launch);

/// Records that a launch which could not be followed may have written any byte of its buffers.
void record_unknown_writes(const KernelRecord& kernel);

}  // namespace clfit::layer
