// Matches a launch's arguments with the kernel's parameters.
#pragma once

#include <span>

#include "launch/bound_launch.hpp"
#include "launch/kernel_state.hpp"

namespace clfit::launch {

/// Refuses whatever is wrong with the launch, except that it may not fit. The arguments come from
/// resolve_arguments(). Of their arrays, only offset tables are read.
BoundLaunch bind_arguments(detail::KernelState& kernel, const Range& range,
                           std::span<const detail::ArgumentData> arguments);

}  // namespace clfit::launch
