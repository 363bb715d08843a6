// Device profiles, with which a program is judged by the limits of a device that is not at hand.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clfit/limits.hpp"

namespace clfit {

/// The devices as a profile, in the JSON format that docs/files.md describes.
std::string profile_json(std::span<const DeviceInfo> devices);

/// Returns the profile's devices in their order. There is at least one.
std::vector<DeviceInfo> read_profile(const std::filesystem::path& path);

/// Returns the index of the device that `selector` means, or of the strongest if it means several. It is read
/// as EngineOptions::device is, except that $CLFIT_DEVICE plays no part. Refuses if no device matches.
std::size_t select_device(std::span<const DeviceInfo> devices, std::string_view selector = {});

}  // namespace clfit
