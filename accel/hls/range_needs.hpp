// Compares what a kernel needs to know of its range with what its unit's registers can tell it.
#pragma once

#include <vector>

#include "accel/table/table.hpp"
#include "base/error.hpp"
#include "model/kernel_facts.hpp"

namespace clfit::accel {

/// Refuses a kernel for which no launch is sure to be right, and warns of one for which some launches will
/// fail. It sets `kernel.is_local_size_unknown`. `source` may be null. A task asks for no ids, and so is
/// meant to be launched as one group.
void check_range_needs(TableKernel& kernel, const KernelFacts* source, bool is_task,
                       std::vector<Finding>& warnings);

}  // namespace clfit::accel
