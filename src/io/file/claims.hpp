// Keeps a process's output files from overwriting its input files, or each other. After protect_files(), the
// files that Input and OutputFile open are recorded, and the second claim on a file is refused, whatever
// names or links lead to it. Devices such as /dev/null may be shared. Until then, no claim does anything.
#pragma once

#include <filesystem>

#include "clfit/process.hpp"

namespace clfit::io {

/// Calls claim_output(), unless an output was already announced under exactly this path.
void claim_output_once(const std::filesystem::path& path);
/// Records an input. Unless it is protected, an update in place may replace it.
void claim_input(const std::filesystem::path& path, bool is_protected = false);

}  // namespace clfit::io
