// The NDRanges that together run exactly the work-items of a step.
#pragma once

#include <vector>

#include "exec/stream/launcher.hpp"
#include "plan/launch/spec.hpp"

namespace clfit::launch {

struct PlacedGrid {
  exec::Grid grid;
  /// What a patched kernel adds to its native ids, which some runtimes mistreat from 2^31 on.
  plan::Extents id_base{};
};

/// A partial work-group is a launch of its own, as OpenCL 1.2 has none. The exception is a rebased kernel
/// that `needs_one_grid` because it may ask for its global size: it gets a local size that divides the step.
///
/// A task gets one work-item, whatever the step.
///
/// Runtimes compile a kernel again for each local size, so few different ones are used, however many steps
/// there are.
std::vector<PlacedGrid> grids_for(const plan::LaunchSpec& spec, const Box& ids, bool needs_one_grid);

}  // namespace clfit::launch
