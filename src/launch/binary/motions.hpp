// Estimates from a few footprints how each array moves with the ids. It proves nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "launch/bound_launch.hpp"
#include "launch/kernel_state.hpp"

namespace clfit::launch {

/// The ids from a first to a last reach the bytes from stride * first + low up to stride * last + high.
struct Motion {
  std::int64_t stride_bytes = 0;
  std::int64_t low_bytes = 0;
  std::int64_t high_bytes = 0;
  Id id;
  /// The array follows this offset table instead, if it is set.
  std::optional<std::size_t> table;
};

/// Has an entry for each of the launch's arrays, with a stride of zero for one that does not move along the
/// dimension. That has at least two work-items, or two groups if those are kept. A task has its count
/// already.
std::vector<Motion> find_motions(const detail::KernelState& kernel, const BoundLaunch& launch,
                                 std::size_t dimension);

}  // namespace clfit::launch
