// Finds the values that may differ between the work-items of a group that compute them together.
#pragma once

#include <vector>

#include "frontend/access/sites.hpp"

namespace clfit::frontend::rewriting {

/// Says for each node of the unit whether its value may differ. A load from global or local memory differs
/// only if its address does, since anything else would be a race.
std::vector<bool> find_varying_values(const KernelSites& sites);

}  // namespace clfit::frontend::rewriting
