// Finds how far a work-item may go on after a guard has failed.
//
// A branch at each guard would change which products and sums a compiler fuses, and so the last bits of
// results. So a failed access is sent to scratch memory, as is every later write to an array, and the
// work-item holds garbage until it comes to a check. There is one wherever garbage could do harm.
#pragma once

#include <optional>

#include "frontend/access/sites.hpp"
#include "frontend/rewrite/stopping/control.hpp"

namespace clfit::frontend::rewriting {

/// Returns the expressions after which a work-item must leave if it has stopped. Returns nothing if some harm
/// has no such expression before it, so that work-items must leave at the guards themselves.
std::optional<NodeSet> find_checks(const KernelSites& sites, const NodeSet& guards);

}  // namespace clfit::frontend::rewriting
