// What the command prints: its results, and findings in its own terms.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "clfit/error.hpp"
#include "cli/commands/commands.hpp"

namespace clfit::cli {

/// Prints on standard error, with flags in the fix where the library names its own options.
void print_finding(const Finding& finding);

/// Throws for a mistake that the command finds before it starts a job.
[[noreturn]] void reject(FindingId id, std::string message, std::string fix);

/// Writes to standard output, or fails. Of several ranks, only the first writes.
inline void print_result(const std::string& text) {
  if (ranks().is_first()) write_standard_output(text);
}

inline std::string trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(blanks) + 1));
}

/// Such as "1 slice" or "2 slices".
inline std::string count_of(std::size_t count, const std::string& noun) {
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

}  // namespace clfit::cli
