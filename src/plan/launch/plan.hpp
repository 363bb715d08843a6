// Plans a user's launch.
#pragma once

#include "model/plan.hpp"
#include "plan/launch/spec.hpp"

namespace clfit::plan {

/// The plan has the job's arrays, in their order, and a step's box is its global ids. Steps that share a
/// window of an output, other than a whole one, make one slice.
///
/// Refuses a job that cannot fit, or whose slices would write the same elements.
Plan plan_kernel(const LaunchSpec& job, const Budget& budget);

/// The job's arrays and dimensions as a plan lists them.
std::vector<Array> plan_arrays(const LaunchSpec& job);
std::array<std::string, 3> axes_of(const LaunchSpec& job);

}  // namespace clfit::plan
