// Which of a launch's arrays may be the same memory, and what must then be done to keep the result right.
#pragma once

#include "launch/bound_launch.hpp"
#include "launch/kernel_state.hpp"

namespace clfit::launch {

/// Puts the arrays, strips and offset tables through exec::check_operands(). It allows one array as an input
/// and an output with the same window, and changes `launch` so that the kernel reads what the array held
/// before.
void check_aliases(BoundLaunch& launch, const detail::KernelState& kernel);

}  // namespace clfit::launch
