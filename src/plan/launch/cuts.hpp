// Where a launch may be cut, whatever the budget.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>

#include "plan/launch/spec.hpp"

namespace clfit::plan {

struct CutRules {
  /// Slices are whole multiples of this many work-items; the whole range, in a dimension that stays uncut.
  Extents granule{1, 1, 1};
  /// The dimensions, from the one along which consecutive slices lie to the slowest.
  std::array<std::size_t, 3> order{0, 1, 2};
  /// The dimension that leads through an offset table, and so is cut by bytes and not evenly.
  std::optional<std::size_t> ragged_dimension;
  /// For each dimension, why it stays uncut; empty if it need not.
  std::array<std::string, 3> uncuttable;
};

/// Refuses a rebased job whose windows cannot follow its offset.
CutRules cut_rules(const LaunchSpec& job, bool splits_groups);

}  // namespace clfit::plan
