// Where the libraries and programs are that the command loads or starts.
#pragma once

#include <filesystem>

namespace clfit::cli {

/// It is ../lib/clfit from the command, both in the build tree and once installed, so that a prefix can be
/// moved.
inline std::filesystem::path module_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / "clfit";
}

}  // namespace clfit::cli
