// Which file a path leads to.
#pragma once

#include <filesystem>
#include <optional>

namespace clfit::io {

inline constexpr const char* descriptor_folder = "/proc/self/fd";

/// Returns N if the path means /proc/self/fd/N, as /dev/stdout and a shell's >(...) do.
std::optional<int> descriptor_named_by(const std::filesystem::path& path);

/// Follows links to a file that need not exist. A loop is left for stat() to report.
std::filesystem::path link_target(std::filesystem::path path);

/// The file that an output with this path replaces or makes. There is none for a device, a pipe or
/// /dev/stdout.
std::optional<std::filesystem::path> plain_target(const std::filesystem::path& path);

}  // namespace clfit::io
