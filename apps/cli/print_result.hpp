// What a command prints as its result.
#pragma once

#include <string>

#include "cli/commands/commands.hpp"

namespace clfit::cli {

/// Writes to standard output, or fails. Of several ranks, only the first writes.
inline void print_result(const std::string& text) {
  if (ranks().is_first()) write_standard_output(text);
}

/// Such as "1 slice" or "2 slices".
inline std::string count_of(std::size_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

}  // namespace clfit::cli
