// Small files, read whole.
#pragma once

#include <filesystem>
#include <string>

namespace clfit::io {

/// Returns the bytes of a file or a pipe, without decoding them. Refuses more than 512 MiB.
/// The file may change afterwards without harm to a job, so that a kernel can be edited while it runs.
std::string read_file(const std::filesystem::path& path);

}  // namespace clfit::io
