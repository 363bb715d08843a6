// Keeps a process's output files from overwriting its input files, or each other.
#pragma once

#include <filesystem>

#include "clfit/process.hpp"

namespace clfit::io {

/// Starts to record, for the rest of the process, the files that Input and OutputFile open. Whichever of two
/// claims on one file comes second is then refused, whatever names or links lead to the file. Devices such as
/// /dev/null and terminals may be shared. Until this is called, the functions below do nothing.
void enforce_file_claims();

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
