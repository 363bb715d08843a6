// Finds where a work-item may wait for another one, which would never end if that one had stopped.
#pragma once

#include <optional>
#include <unordered_set>

#include "frontend/access/sites.hpp"

namespace clfit::frontend::rewriting {

struct Waits {
  /// A loop that only reads one place until another work-item changes it.
  std::optional<Obstacle> evident;
  /// The other reads that repeat, and that may see what another work-item writes meanwhile.
  std::unordered_set<const tree::Node*> possible;
};

Waits find_waits(const KernelSites& sites);

}  // namespace clfit::frontend::rewriting
