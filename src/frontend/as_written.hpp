// The text that a driver gets for a program that needs no change.
#pragma once

#include <string>
#include <string_view>

#include "frontend/options.hpp"
#include "frontend/tree/tree.hpp"

namespace clfit::frontend {

/// Returns the user's own text, after a #define for each -D, so it builds without -D and -I. Returns the
/// unit's text instead if the program looks for headers, which the cache of built programs could not follow,
/// or if it has characters that drivers read in different ways.
std::string text_as_written(std::string_view source, const Options& options, const tree::Unit& unit);

}  // namespace clfit::frontend
