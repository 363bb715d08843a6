// Places the votes of a function that has barriers, and the jumps that take stopped work-items to them.
#pragma once

#include <vector>

#include "frontend/rewrite/stopping/effects.hpp"
#include "frontend/rewrite/stopping/stopping.hpp"

namespace clfit::frontend::rewriting {

/// What a function's votes ask of its callers, and what its calls give to their callees.
struct VoteNeeds {
  /// A vote that is none of the user's barriers. If there is one, the whole group must enter the function.
  const tree::Node* added_vote = nullptr;

  struct Call {
    const tree::Node* node = nullptr;
    bool is_divergent =
        false;  ///< A part of the group may make it, though the whole group entered the caller.
  };
  std::vector<Call> calls;
};

/// Adds to the plan's edits and labels, or sets its obstacle. A stop that gets no label may leave the
/// function.
VoteNeeds place_votes(const KernelSites& sites, const tree::Function& function, const Effects& effects,
                      const Tokens& tokens, StopPlan& plan);

inline constexpr const char* divergent_vote_reason =
    "has a barrier under a condition that only some of a group's work-items may reach";

}  // namespace clfit::frontend::rewriting
