// What is left to do once a launch has been cut.
#pragma once

#include "plan/inferred/attempt.hpp"

namespace clfit::plan {

/// Adds the buffers for pages and guards, and says what the steps have in common.
LaunchPlan completed(const InferredJob& job, LaunchPlan result);

/// A run that lost memory midway plans only its unfinished slices. This refuses their plan unless it spares
/// what the finished slices of `whole` wrote.
void check_finished_slices(const InferredJob& job, const Plan& whole, const Plan& plan);

}  // namespace clfit::plan
