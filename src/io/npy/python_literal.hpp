// The Python literals that .npy headers are written in.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/file/error.hpp"

namespace clfit::io {

struct Literal {
  enum class Kind { string, number, boolean, tuple, list, dictionary };

  Kind kind = Kind::string;
  std::string text;            ///< A string's contents, in UTF-8.
  std::uint64_t number = 0;    ///< Saturates at `unlimited`. True is 1.
  std::vector<Literal> items;  ///< A dictionary's keys and values alternate.
};

enum class Encoding { latin1, utf8 };

Literal parse_literal(const Place& place, std::string_view text, Encoding encoding);

/// Quotes UTF-8 text for Python, and escapes quotes, backslashes and control characters.
std::string string_literal(std::string_view text);

}  // namespace clfit::io
