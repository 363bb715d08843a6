// Keeps a process's output files from overwriting its input files, or each other.
#pragma once

#include <filesystem>

#include "clfit/process.hpp"

namespace clfit::io {

/// Implements clfit::protect_files(), for programs that do not link OpenCL too. From then on, the files that
/// Input and OutputFile open are recorded, and the second claim on a file is refused, whatever names or links
/// lead to it. Devices such as /dev/null may be shared. Until it is called, the functions below do nothing.
void protect_files();

/// Announces an output ahead of its OutputFile. A second claim on its file is refused, even by the same name.
void claim_output(const std::filesystem::path& path, InPlace in_place = InPlace::never);
/// Calls claim_output(), unless an output was already announced under exactly this path.
void claim_output_once(const std::filesystem::path& path);
/// Whether `path` leads to the file of an output.
bool is_claimed_output(const std::filesystem::path& path);

/// Records an input that an update in place may replace.
void claim_input(const std::filesystem::path& path);
/// Records an input that no output may replace. A file that does not exist is ignored.
void protect_input(const std::filesystem::path& path);

}  // namespace clfit::io
