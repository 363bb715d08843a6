// Plans a launch by the windows that its user declared.
#pragma once

#include "model/plan.hpp"
#include "plan/launch/spec.hpp"
#include "plan/range/cutter.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace clfit::plan {

/// The plan has the job's arrays, in their order, and a step's box is its global ids. Steps that share a
/// window of an output, other than a whole one, make one slice.
///
/// Refuses a job that cannot fit, or whose slices would write the same elements.
Plan plan_kernel(const LaunchSpec& spec, const Budget& budget);

/// As plan_kernel(), for the pieces of the request.
Plan plan_kernel_pieces(const LaunchSpec& spec, const Budget& budget, const Request& request);

/// The multiples at which the range may be cut: the usual ones first, and then any finer.
std::vector<Extents> granules_of(const LaunchSpec& spec);

/// A plan with exactly these steps, which need not cover the range. It is empty if one does not fit.
std::optional<Plan> plan_steps(const LaunchSpec& spec, const Budget& budget, std::span<const Box> boxes);

/// Lists the launch's arrays as a plan does.
std::vector<Array> plan_arrays(const LaunchSpec& spec);

// The next four functions also serve the planner of inferred windows.

/// Names the limit that the launch breaks if it runs uncut with these windows, or returns an empty string.
std::string broken_limit(const LaunchSpec& spec, std::span<const Window> whole, const Budget& budget);
/// The longest sides of a verified step, for a range that is cut at multiples of `granule`.
Extents verified_sides(const LaunchSpec& spec, const Extents& granule);
/// Returns a sentence, after a space, with one of the reasons; or an empty string if all are empty.
std::string uncuttable_sentence(const std::array<std::string, 3>& reasons);
/// Refuses the launch if its smallest cut breaks the limit of one array. `kept_whole` ends the message.
void refuse_array_limit(const LaunchSpec& spec, const CutFailure& failure, const std::string& kept_whole);

}  // namespace clfit::plan
