// The caller's hold on a running job: its progress callback and its stop token.
#pragma once

#include <cstddef>

#include "exec/engine_state.hpp"

namespace clfit::exec {

/// Calls on_progress, if there is one. Throws what that throws, and "used-after-fork" in a child that it
/// forked.
void report_progress(detail::DeviceState& first_device, const JobOptions& options,
                     std::size_t finished_slices, std::size_t total_slices);

/// Throws "stopped" if the caller has asked for that.
void check_not_stopped(const JobOptions& options, Error::Stage stage);

}  // namespace clfit::exec
