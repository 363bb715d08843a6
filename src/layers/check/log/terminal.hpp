// Findings on standard error.
#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"

namespace clfit::layer {

/// The finding and a line break. Its first words are coloured if standard error is a terminal and NO_COLOR is
/// not set.
std::string for_terminal(const Finding& finding);

/// Writes all of `text`, even if the program has made the stream non-blocking. It gives up on a stream that
/// has no reader.
void print_to_stderr(std::string_view text);

}  // namespace clfit::layer
