// What a command prints as its result.
#pragma once

#include <string>

namespace clfit::cli {

/// Writes to standard output, or fails. Of several ranks, only the first writes.
void print_result(const std::string& text);

/// Such as "1 slice" or "2 slices".
std::string count_of(std::size_t count, const std::string& noun);

}  // namespace clfit::cli
