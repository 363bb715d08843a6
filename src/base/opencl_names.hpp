// The names of OpenCL's status codes and device types.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "clfit/limits.hpp"

namespace clfit {

/// Returns "CL_INVALID_WORK_GROUP_SIZE (-54)", for instance, or "status -9999" for a vendor's own code.
std::string describe_status(int code);

/// The inverse of to_string(DeviceType). Returns nothing for any other name.
std::optional<DeviceType> device_type_named(std::string_view name);

}  // namespace clfit
