// Keeps the copies of windows small on a device whose memory is the host's. Its budget is most of the
// machine's memory, so a plan that merely fits would copy whole arrays.
#pragma once

#include <cstddef>
#include <cstdint>

#include "exec/engine_state.hpp"
#include "exec/operation.hpp"

namespace clfit::exec {

/// What to ask of further plans of a job. They keep its summation, and so its bits.
struct CopyLimits {
  std::uint64_t most_weight = unlimited;
  /// The limit on the bytes of input windows that is passed on to the planner in plan::Request.
  std::uint64_t most_input_bytes = unlimited;

  [[nodiscard]] bool apply() const { return most_weight != unlimited; }
};

/// Returns no limits if the steps of `whole`, which is planned for `first`, copy little as they are.
/// `device_count` devices may run the job. `copies_outputs` says that a coordinator takes each piece's
/// outputs from a copy.
CopyLimits copy_limits_for(const detail::DeviceState& first, const PlannedJob& whole,
                           std::size_t device_count, bool copies_outputs);

}  // namespace clfit::exec
