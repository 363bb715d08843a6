// Finds windows that are declared too narrow.
#pragma once

#include <memory>

#include "clfit/job.hpp"
#include "launch/prepared_launch.hpp"

namespace clfit::launch {

/// The job runs the launch in several slices, each with true data around its windows and again with poison
/// there. It fails with "window-too-narrow" or "buffer-overrun" if that changes a result, or if the kernel
/// writes to the margins.
Job verifying_job(const std::shared_ptr<detail::PreparedLaunch>& prepared);

}  // namespace clfit::launch
