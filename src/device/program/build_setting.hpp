// What decides the outcome of a build, besides the source.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "device/device.hpp"

namespace clfit::device {

/// Describes what stays the same while a process runs: the device, the files of its driver, the host's
/// processor, and the runtimes' environment variables as they were at the first call of this function.
std::string describe_runtime(const Device& device);

/// Describes `options`, the runtimes' environment variables as they are now, and the files that either names.
/// Returns nothing if they make the compiler read further source, whose own includes cannot be known.
std::optional<std::string> describe_options(std::string_view options);

}  // namespace clfit::device
