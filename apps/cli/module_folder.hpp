// Where the command's loadable modules are.
#pragma once

#include <filesystem>

namespace clfit::cli {

/// The same path from the command in the build tree and in any prefix, so that a prefix can be moved.
inline std::filesystem::path module_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / "clfit";
}

}  // namespace clfit::cli
