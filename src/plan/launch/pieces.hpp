// Plans pieces of a user's launch.
#pragma once

#include "model/plan.hpp"
#include "plan/launch/spec.hpp"

namespace clfit::plan {

/// As plan_kernel(), for the request's pieces. Each is halved until its parts fit.
Plan plan_kernel_pieces(const LaunchSpec& job, const Budget& budget, const Request& request);

}  // namespace clfit::plan
