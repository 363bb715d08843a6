// The NDRanges that run a box of a launch's work-items.
#pragma once

#include <vector>

#include "exec/stream/launcher.hpp"
#include "plan/launch/spec.hpp"

namespace clfit::launch {

struct PlacedGrid {
  exec::Grid grid;
  /// What a rewritten kernel adds to its native ids, which some runtimes mistreat from 2^31 on.
  plan::Extents id_base{};
};

/// Whether some grids of the launch have an id base.
bool has_large_ids(const plan::LaunchSpec& spec);

/// Returns the NDRanges that together run exactly the work-items `ids`; a task gets one work-item. A partial
/// work-group is a launch of its own, as OpenCL 1.2 has none. With `needs_one_grid`, the local size shrinks
/// to divide the box instead.
std::vector<PlacedGrid> grids_of(const plan::LaunchSpec& spec, const Box& ids, bool needs_one_grid);

}  // namespace clfit::launch
