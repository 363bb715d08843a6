// From the range that a user gives to one that can be launched.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "clfit/range.hpp"
#include "launch/kernel_state.hpp"
#include "plan/launch/spec.hpp"

namespace clfit::launch {

/// Refuses a range that has no dimensions or too many, or that is too large to count.
void check_range_form(const Range& range);

/// Returns a spec with the range and no arrays yet. Refuses a range that is malformed, or wrong for the
/// kernel or the device. `divided_bytes` is the size of the host arrays that are divided among the
/// work-items.
plan::LaunchSpec spec_for_range(const detail::KernelState& kernel, const Range& range,
                                bool windows_use_group_ids, std::vector<Finding>& warnings,
                                std::uint64_t divided_bytes = 0);

/// Throws the finding if it is an error, and adds it to `warnings` if it is a warning.
void throw_or_collect(std::optional<Finding> finding, std::vector<Finding>& warnings);

}  // namespace clfit::launch
