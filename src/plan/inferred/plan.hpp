// Plans the launch of a kernel from source.
#pragma once

#include "plan/inferred/spec.hpp"
#include "plan/launch/spec.hpp"

namespace clfit::plan {

/// Each array gets the simplest placement with which the job fits: one run for each step, several packed
/// parts, or pages. The declared windows of `spec` play no part. Refuses a job that cannot fit.
LaunchPlan plan_inferred(const LaunchSpec& spec, const InferredSpec& inferred, const Budget& budget);

/// Does the same for the pieces of the request. `whole` is the plan that the job was first cut by.
LaunchPlan plan_inferred_pieces(const LaunchSpec& spec, const InferredSpec& inferred, const Budget& budget,
                                const Request& request, const LaunchPlan& whole);

}  // namespace clfit::plan
