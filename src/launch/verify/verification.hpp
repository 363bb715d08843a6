// Finds windows that are declared too narrow.
#pragma once

#include "clfit/report.hpp"
#include "launch/device_launch.hpp"

namespace clfit::launch {

struct VerifiedPlan {
  plan::Plan plan;
  /// The room on each side of a window.
  std::uint64_t margin_bytes = 0;
};

/// The slices that run_verified takes.
VerifiedPlan plan_verified(const DeviceLaunch& launch);

/// Runs the launch in several slices, each with true data around its windows and again with poison there.
/// Fails with "window-too-narrow" or "buffer-overrun" if a result depends on which, or the margins are
/// written.
Report run_verified(DeviceLaunch& launch);

/// Whether this is about a stray access, as opposed to a malformed launch or a failure of the device.
bool is_verification_failure(const Error& error);

}  // namespace clfit::launch
