// Device profiles: the JSON that `clfit devices --json` writes. docs/files.md describes it.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "clfit/limits.hpp"

namespace clfit::io {

std::string profile_json(std::span<const DeviceInfo> devices);

/// The profile's devices, in its order; there is at least one.
std::vector<DeviceInfo> read_profile(const std::filesystem::path& path);

}  // namespace clfit::io
