// Turns a device's answers into a DeviceInfo. The caller makes the calls, so that the library (through
// the loader) and the checking layer (through its dispatch table) describe a device in the same way.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "clfit/limits.hpp"

namespace clfit {

/// A clGet...Info call bound to its object: (name, capacity in bytes, value, size in bytes) to status.
using InfoQuery = std::function<int(std::uint32_t, std::size_t, void*, std::size_t*)>;

/// A text answer without its terminator and outer blanks; empty if the query fails.
std::string query_text(const InfoQuery& query, std::uint32_t name);

/// Queries that fail leave their field at its default. `platform` is left for the caller.
DeviceInfo query_device(const InfoQuery& query);

/// "cpu", "gpu", "accelerator" or "custom".
std::string_view device_type_name(DeviceType type);
/// The other way round; nothing for any other name.
std::optional<DeviceType> device_type_named(std::string_view name);

/// The name that PoCL's platform gives.
inline constexpr std::string_view pocl_platform = "Portable Computing Language";

}  // namespace clfit
