// Whether regions of one array share a byte.
#pragma once

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "base/region.hpp"

namespace clfit {

bool share_bytes(const Region& one, const Region& other);

struct OwnedRegion {
  Region region;
  std::size_t owner = 0;
};

/// Finds two owners whose regions share a byte, the lower one first. It takes about as long as sorting them,
/// and so it also names a pair if the regions are too entangled to tell in that time.
std::optional<std::pair<std::size_t, std::size_t>> find_shared_bytes(std::vector<OwnedRegion> regions);

}  // namespace clfit
