// What PoCL's almaif driver must be given to launch a table's kernels.
#pragma once

#include <string>
#include <string_view>

#include "accel/table/table.hpp"

namespace clfit::accel {

/// The driver uses this hash where POCL_ALMAIF0_HASH is not set.
inline constexpr const char* default_device_hash = "ALMAIF_unset_hash";

/// A container for clCreateProgramWithBinary. It holds each kernel's name, signature and id, and no code. The
/// driver sends the global offset only for kernels that it got this way. A kernel with id 0 is left out,
/// since the container cannot express it.
std::string pack_program_binary(const HostUnitTable& table,
                                std::string_view device_hash = default_device_hash);

/// The value for POCL_ALMAIF0_PARAMETERS.
std::string driver_parameters(const HostUnitTable& table);

}  // namespace clfit::accel
