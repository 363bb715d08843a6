// The one executor: streams any job through an engine's devices.
#pragma once

#include <memory>

#include "clfit/report.hpp"
#include "exec/engine_state.hpp"
#include "exec/operation.hpp"

namespace clfit::exec {

/// Runs the operation, and returns when the outputs are complete. Whether it returns or throws, nothing
/// touches the caller's memory afterwards. The caller holds no device's mutex.
Report execute(const Engine& engine, const std::shared_ptr<Operation>& operation, JobContext context = {});

/// Runs one plan on this thread, without recovery or the caller's options. It is for a test that an operation
/// makes of its own kernel while it builds. The caller holds the device's mutex, and made the plan for its
/// present budget.
Report run_on_one_device(detail::DeviceState& device, const PlannedJob& planned);

/// Whether the engine has one device, no other ranks, no timeout and no limit on launches.
bool needs_no_supervisor(const Engine& engine);

/// If it is set, it is called as each job starts. Only watch_signals() sets it, before there are other
/// threads.
inline void (*before_each_job)() = nullptr;

}  // namespace clfit::exec
