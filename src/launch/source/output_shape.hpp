// Whether an output that was given no shape can take the range's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "launch/source/analysis.hpp"
#include "plan/launch/spec.hpp"

namespace clfit::launch {

/// Whether work-items write the elements at their own ids, in an array whose axes are the range's with its
/// offset. It looks at a few of them, since a wrong answer here ends in an error or an odd shape, and never
/// in wrong values. `values` has the bytes of each parameter that is a known value.
bool writes_own_elements(const KernelAnalysis& analysis, const plan::LaunchSpec& spec,
                         std::span<const std::vector<std::byte>> values, std::size_t parameter,
                         std::uint64_t element_bytes);

}  // namespace clfit::launch
