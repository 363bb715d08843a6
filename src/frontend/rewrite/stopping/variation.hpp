// Follows values that may differ between two runs of the same code, such as those of two work-items.
#pragma once

#include <functional>
#include <vector>

#include "frontend/access/sites.hpp"
#include "frontend/rewrite/stopping/control.hpp"

namespace clfit::frontend::rewriting {

/// Each member has an entry for each node of the unit.
struct Variation {
  std::vector<bool> is_varying;
  /// Of two runs that enter the node's function, only one may reach it.
  std::vector<bool> is_partial;
  std::vector<Jumps> jumps;
};

/// A value varies if it depends on a node that `is_source` accepts. A load from global or local memory
/// depends only on its address. A pointer to a variable varies with that variable, unless
/// `keeps_addresses_apart`; then all that is read through private pointers does.
Variation find_variation(const KernelSites& sites, const std::function<bool(const tree::Node&)>& is_source,
                         bool keeps_addresses_apart);

/// Says for each node of the unit whether its value may differ between the work-items of a group that compute
/// it together. Loads from one address do not, since that would be a race.
std::vector<bool> find_varying_values(const KernelSites& sites);

}  // namespace clfit::frontend::rewriting
