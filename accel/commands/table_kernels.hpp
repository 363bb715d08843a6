// The kernels that `clfit accel table` adds to a table.
#pragma once

#include <vector>

#include "accel/table/table.hpp"
#include "base/error.hpp"
#include "cli/usage/accel_flags.hpp"

namespace clfit::accel {

/// Each has an id and units only as far as the flags give them.
std::vector<TableKernel> kernels_from_files(const cli::AccelTableFlags& flags,
                                            std::vector<Finding>& warnings);

}  // namespace clfit::accel
