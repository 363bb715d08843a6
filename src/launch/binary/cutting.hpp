// Decides how a binary is cut when its source is known.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "launch/bound_launch.hpp"
#include "launch/kernel_state.hpp"

namespace clfit::launch {

using BindArguments = std::function<BoundLaunch(std::span<const detail::ArgumentData>)>;

/// `given` is bound from `arguments` as for any binary. Returns it if its windows are proved, or else the
/// same launch with inferred windows. Declared windows that are not proved serve only where no other fit.
BoundLaunch choose_windows(const detail::KernelState& kernel, BoundLaunch given,
                           std::span<const detail::ArgumentData> arguments, const BindArguments& bind);

/// `whole` has no windows. Returns it with those that are proved, and with the values that must follow them.
/// The dimensions that cannot be cut have their reasons.
BoundLaunch with_inferred_windows(const detail::KernelState& kernel, BoundLaunch whole);

/// What the source says of the windows of a plan.
struct WindowVerdict {
  bool is_proved = true;
  /// It is window-too-narrow, if some slice may reach past a window.
  std::optional<Finding> narrow;
};

WindowVerdict check_windows(const detail::KernelState& kernel, const BoundLaunch& launch,
                            const plan::Plan& plan);

/// Adds to the refusal of a launch with inferred windows why its largest whole array has none.
void explain_whole_array(const detail::KernelState& kernel, const BoundLaunch& launch, Finding& refusal);

/// The arrays whose values check_windows() depends on.
std::vector<std::size_t> tables_of_windows(const detail::KernelState& kernel, const BoundLaunch& launch);

/// A smallest slice from the middle of the range, whatever the limits, or of no steps if there is none.
plan::Plan plan_smallest_slice(const BoundLaunch& launch);

}  // namespace clfit::launch
