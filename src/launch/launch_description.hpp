// What decides the results of a user's launch, for ranks to compare.
#pragma once

#include <span>

#include "exec/job_description.hpp"
#include "launch/kernel_state.hpp"

namespace clfit::launch {

/// The arguments have been bound, and none is on a device. A binary is known by its kernel's name alone,
/// since ranks with unlike devices need unlike binaries.
void describe_launch(exec::JobDescription& description, const detail::KernelState& kernel, const Range& range,
                     std::span<const Argument> arguments);

}  // namespace clfit::launch
