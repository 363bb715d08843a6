// Carries permissions over to a file that replaces another.
#pragma once

#include <sys/stat.h>

#include <filesystem>

#include "io/file/descriptor.hpp"

namespace clfit::io {

inline constexpr mode_t owner_only_mode = S_IRUSR | S_IWUSR;

/// Gives `file` the owner, group, mode and access control lists of `model`, if that exists. Where the owner's
/// group cannot be kept, nobody gains access by it. Returns an errno value if a list could not be set, else
/// 0.
int copy_permissions(const std::filesystem::path& model, const Descriptor& file);

}  // namespace clfit::io
