// Plans a user's launch.
#pragma once

#include "model/plan.hpp"
#include "plan/launch/spec.hpp"

namespace clfit::plan {

/// The plan has the job's arrays, in their order, and a step's box is its global ids. Steps that share a
/// window of an output, other than a whole one, make one slice.
///
/// Refuses a job that cannot fit, or whose slices would write the same elements.
Plan plan_kernel(const LaunchSpec& spec, const Budget& budget);

/// As plan_kernel(), for the pieces of the request.
Plan plan_kernel_pieces(const LaunchSpec& spec, const Budget& budget, const Request& request);

/// Lists the launch's arrays as a plan does.
std::vector<Array> plan_arrays(const LaunchSpec& spec);

}  // namespace clfit::plan
