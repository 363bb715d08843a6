// Many host arrays as two arguments: their elements, and a table of where each begins and ends.
#pragma once

#include "clfit/argument.hpp"
#include "launch/bound_launch.hpp"
#include "model/kernel_facts.hpp"

namespace clfit::launch {

/// Completes the last array of `launch`, which has its name, access and element size, and adds the table
/// after it.
void bind_strips(BoundLaunch& launch, const detail::ArgumentData& strips, const KernelFacts& kernel,
                 std::uint64_t alignment_bytes);

}  // namespace clfit::launch
