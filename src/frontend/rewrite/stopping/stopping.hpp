// Plans how a work-item stops when its guard fails, so that garbage has no effect.
//
// From its next check, it jumps over all code that holds no barrier. Until its group's next vote, it looks
// like a slow work-item to the others. After that vote they have all stopped, and leave the kernel together.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "frontend/access/sites.hpp"
#include "frontend/rewrite/state.hpp"
#include "frontend/rewrite/stopping/control.hpp"
#include "frontend/rewrite/text/edits.hpp"
#include "frontend/rewrite/text/tokens.hpp"

namespace clfit::frontend::rewriting {

/// Each of the `stopping_functions` must end with this label, and return there.
inline constexpr std::string_view end_label = "@end";

struct StopPlan {
  /// With an obstacle, the rest means nothing.
  std::optional<Obstacle> obstacle;
  /// If so, a work-item leaves at `checks` rather than at guards, and the kernel records its failure at its
  /// end.
  bool stops_late = false;
  NodeSet checks;
  /// Where a work-item goes from a guard, a check, a poll, a call in which it has stopped, or a return.
  std::unordered_map<const tree::Node*, std::string> labels;
  /// The reads that may be waiting for another work-item. Each must call @poll first.
  NodeSet polls;
  /// The statements that must run between a call's arguments and the call.
  std::unordered_map<const tree::Node*, std::string> votes_before_calls;
  std::vector<const tree::Function*> stopping_functions;
  std::unordered_set<const tree::Function*> functions_with_state;
  /// If so, the kernel must declare @flags and prepare them.
  bool has_votes = false;
  /// The jumps, labels and votes. They must be applied after all edits of expressions.
  Edits edits;
};

/// It takes asynchronous copies to be plain loops, and the waits for them to be barriers.
StopPlan plan_stopping(const KernelSites& sites, const NodeSet& guards, const Tokens& tokens,
                       bool may_stop_late);

/// Defines what the plan's edits call.
std::string stopping_functions(const StopPlan& plan, State& state);
std::string jump_if_stopped(std::string_view label);
/// The statements that take a work-item away from `node` if it has stopped there. They are empty if none can.
std::string leave(const StopPlan& plan, const tree::Node& node);

/// Says what the kernel does that running a slice again would repeat.
std::optional<Obstacle> obstacle_to_repeating(const KernelSites& sites);

/// For a kernel that cannot stop: a loop that looks for the end of its data would never find it in scratch
/// memory.
void end_loops_after_fault(const KernelSites& sites, const NodeSet& guards, const Tokens& tokens,
                           Edits& edits);

}  // namespace clfit::frontend::rewriting
