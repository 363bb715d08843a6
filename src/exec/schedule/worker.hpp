// Drives one device through a job, and recovers when the device runs out of memory.
#pragma once

#include <functional>
#include <memory>

#include "exec/engine_state.hpp"
#include "exec/schedule/shared_state.hpp"

namespace clfit::exec {

/// Starts a thread that runs pieces from the scheduler until the job is closed or the device fails. The
/// caller holds the job's mutex.
void start_worker(const std::shared_ptr<SharedJobState>& shared, std::size_t device_index);

/// Called after each step, with the slices that are finished and the slices in all. `ends_slice` says that
/// the first number has just grown.
using StepCallback =
    std::function<void(std::size_t finished_slices, std::size_t total_slices, bool ends_slice)>;

/// Runs all of `planned` as the job's only worker, on the calling thread, which holds the device's mutex. It
/// leaves its figures in `shared.results`, and throws if the job fails. Without `shared.operation`, it cannot
/// plan again.
void run_lone_worker(SharedJobState& shared, detail::DeviceState& device, const PlannedJob& planned,
                     const StepCallback& on_step);

}  // namespace clfit::exec
