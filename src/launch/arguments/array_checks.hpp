// What slicing asks of a launch's arrays, taken together.
#pragma once

#include <optional>

#include "launch/bound_launch.hpp"
#include "launch/kernel_state.hpp"
#include "model/kernel_facts.hpp"

namespace clfit::launch {

/// Refuses arrays that would give wrong results, and tells the planner which cuts and sizes to avoid.
void check_arrays(BoundLaunch& launch, const detail::KernelState& state);

/// Warns if a plan gives a rebased kernel shorter rows than its arrays have, with no count() to tell it so.
std::optional<Finding> check_row_lengths(const BoundLaunch& launch, const plan::Plan& plan);

/// Finds a rebased range that reaches past an array, where the kernel is not told which ids to leave out.
std::optional<Finding> check_range_end(const BoundLaunch& launch, const KernelFacts& kernel,
                                       const plan::Plan& plan);

}  // namespace clfit::launch
