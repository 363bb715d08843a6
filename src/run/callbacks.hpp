// Calling the user's code from a job, and refusing the uses of engines in it that would never return.
#pragma once

#include <cstddef>

namespace clfit::detail {
struct EngineState;
}

namespace clfit::run {

class DeviceLock;

/// Calls the engine's on_progress, if it has one. Throws what that throws, and "used-after-fork" in a child
/// that it forked.
void report_progress(const detail::EngineState& engine, std::size_t finished_slices,
                     std::size_t total_slices);

/// Comes before this thread waits for an engine's first device. Inside on_progress, it throws
/// "used-in-callback" if that engine is waiting for the callback to return: because the job is its own, or
/// because a callback of its own has used the job's engine, directly or by way of others.
void check_callback_may_wait_for(const DeviceLock& device);

}  // namespace clfit::run
