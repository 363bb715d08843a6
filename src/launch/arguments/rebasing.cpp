// Decides how a kernel from source runs when its caller has asked for rebased mode.
#include <fmt/format.h>

#include <algorithm>

#include "exec/engine_state.hpp"
#include "launch/arguments/binder.hpp"
#include "model/index.hpp"
#include "plan/launch/windows.hpp"
#include "plan/range/windows.hpp"

namespace clfit::launch {

std::string obstacle_to_rebasing(const detail::KernelState& kernel, const BoundLaunch& launch) {
  (void)kernel;
  (void)launch;
  return "PENDING";
}

bool is_same_with_true_ids(const BoundLaunch& launch, const plan::Budget& budget) {
  const plan::LaunchSpec& spec = launch.spec;
  if (spec.is_task || spec.offset != plan::Extents{}) return false;
  if (std::ranges::count(spec.global, 0) > 0) return true;
  const plan::KernelWindows windows(spec, budget);
  for (std::size_t array = 0; array < spec.arrays.size(); ++array) {
    const plan::AccessSummary::Reach reach = windows.summary_of(array).find_reach(spec.ids());
    // A table and the array that it leads into are moved together.
    bool follows_table = false;
    for_each_term(spec.arrays[array].window,
                  [&](const detail::Term& term) { follows_table |= term.kind == detail::Term::Kind::entry; });
    if (reach.runs != reach.span || (!follows_table && reach.span.offset_bytes != reach.lead_bytes))
      return false;
  }
  return true;
}

}  // namespace clfit::launch
