// Preprocesses and parses a program with Clang, which runs in a process of its own.
#pragma once

#include <memory>
#include <string_view>

#include "frontend/options.hpp"
#include "frontend/tree/tree.hpp"

namespace clfit::frontend {

/// Refuses with "build-error" what no compiler would preprocess, such as a missing header or #error, with
/// "source-too-large" a program past the limits in docs/files.md, and with "parser-failed" if clfit-clang is
/// missing or crashes. A program that only fails to parse gives a unit with its text and a parse_error.
std::shared_ptr<const tree::Unit> parse_with_clang(std::string_view text, const Options& options);

}  // namespace clfit::frontend
