// Stray accesses that show without a launch, by following some work-items through the kernel's source.
// A kernel that passes may still stray: addresses that depend on floats, and most work-items, are not
// followed. Nothing is found for a kernel without source, or in lockstep.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "launch/bound_launch.hpp"
#include "launch/kernel_state.hpp"

namespace clfit::launch {

/// Makes the finding window-too-narrow for the slice with those `ids`. `verb` is "reads" or "writes".
Finding narrow_window(const KernelFacts& kernel, const BoundLaunch& launch, std::size_t array,
                      const std::string& ids, std::string_view verb);

/// Looks at the ends of the arrays and at a few of the plan's steps, of which it has at least one. Refuses,
/// or adds warnings.
void check_static_bounds(const detail::KernelState& kernel, const BoundLaunch& launch, const plan::Plan& plan,
                         std::vector<Finding>& warnings);

/// Finds window-too-narrow for an access of the step that lies within its array, but outside its window.
std::optional<Finding> check_step_windows(const detail::KernelState& kernel, const BoundLaunch& launch,
                                          const plan::Plan& plan, std::size_t step);

}  // namespace clfit::launch
