// Device types by name.
#pragma once

#include <optional>
#include <string_view>

#include "clfit/limits.hpp"

namespace clfit {

/// The inverse of to_string(DeviceType). Returns nothing for any other name.
std::optional<DeviceType> device_type_named(std::string_view name);

}  // namespace clfit
