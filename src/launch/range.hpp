// From the range that a user gives to one that can be launched.
#pragma once

#include <cstdint>
#include <vector>

#include "base/error.hpp"
#include "clfit/range.hpp"
#include "launch/kernel_state.hpp"
#include "plan/launch/spec.hpp"

namespace clfit::launch {

/// A job with the range and no arrays yet. Refuses a range that is malformed, or wrong for the kernel or the
/// device. `divided_bytes` is the size of the host arrays that are divided among the work-items.
plan::LaunchSpec spec_for_range(const detail::KernelState& kernel, const Range& range,
                                bool windows_use_group_ids, std::vector<Finding>& warnings,
                                std::uint64_t divided_bytes = 0);

/// Throws an error, and keeps a warning.
void throw_or_collect(std::optional<Finding> finding, std::vector<Finding>& warnings);

}  // namespace clfit::launch
