// Finding devices.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clfit/limits.hpp"
#include "device/opencl.hpp"

namespace clfit::device {

/// Lists every device of every platform, passing over a platform that fails to answer.
std::vector<cl_device_id> find_devices();

DeviceInfo describe_device(cl_device_id id);

/// Returns `selector`, or $CLFIT_DEVICE if that is empty.
std::string selector_or_default(const std::string& selector);

/// The indices that `selector` means, the strongest first; see EngineOptions::device. In a list, each entry
/// takes the first match that is still free. Refuses if there is no such device.
std::vector<std::size_t> select_devices(std::span<const DeviceInfo> devices, std::string_view selector);

/// The indices of every device that the one entry `selector` could mean.
std::vector<std::size_t> matching_devices(std::span<const DeviceInfo> devices, std::string_view selector);

}  // namespace clfit::device
