// Tokens back to text.
#pragma once

#include <map>
#include <string>

#include "frontend/token.hpp"

namespace clfit::frontend {

/// Text to print in place of the tokens at these indices.
using Replacements = std::map<std::size_t, std::string>;

/// Every token lands on its own file and line, and in its own column where macros and replacements leave
/// room.
std::string print(const TokenStream& stream, const Replacements& replacements = {});

}  // namespace clfit::frontend
