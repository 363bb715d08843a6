// Where the program clfit-clang is.
#pragma once

#include <filesystem>

namespace clfit::frontend {

/// Returns what CLFIT_CLANG_HELPER names, if that is set. Otherwise it looks beside the program or library
/// that holds this code, in ../lib/clfit from there, in that file's run path, to which linking with clfit
/// adds the right folder, and in the system's prefixes. Refuses with "parser-failed" if there is none.
std::filesystem::path parser_path();

}  // namespace clfit::frontend
