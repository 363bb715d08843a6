// Follows values that may differ between two runs of the same code, such as those of two work-items.
#pragma once

#include <cstdint>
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

/// What varies when a variable does whose address is taken.
enum class Addresses : std::uint8_t {
  vary_with_contents,  ///< The pointers to that variable do, and so does what is read through them.
  fixed,               ///< No pointer does, but every value that is read through a private pointer does.
};

/// A value varies if it depends on a node that `is_source` accepts. A load from global or local memory
/// depends only on its address.
Variation find_variation(const KernelSites& sites, const std::function<bool(const tree::Node&)>& is_source,
                         Addresses addresses);

/// Says for each node of the unit whether its value may differ between the work-items of a group that compute
/// it together. Loads from one address do not, since that would be a race.
std::vector<bool> find_varying_values(const KernelSites& sites);

}  // namespace clfit::frontend::rewriting
