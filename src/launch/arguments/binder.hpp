// Matches a launch's arguments with the kernel's parameters.
#pragma once

#include <span>

#include "launch/bound_launch.hpp"
#include "launch/kernel_state.hpp"

namespace clfit::launch {

/// Refuses whatever is wrong with the launch, short of its size. No array is read but offset tables.
BoundLaunch bind_arguments(detail::KernelState& kernel, const Range& range,
                           std::span<const Argument> arguments);

}  // namespace clfit::launch
