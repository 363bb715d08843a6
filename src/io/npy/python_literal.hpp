// The Python literals that .npy headers are written in.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/file/error.hpp"

namespace clfit::io {

struct Literal {
  enum class Kind { string, number, truth, tuple, list, dictionary };

  Kind kind = Kind::string;
  std::string text;            ///< Of a string, in UTF-8.
  std::uint64_t number = 0;    ///< Never negative; it stops at `unlimited`. 1 for True.
  std::vector<Literal> items;  ///< A dictionary's keys and values alternate.
};

enum class Encoding { latin1, utf8 };

Literal parse_literal(const Place& place, std::string_view text, Encoding encoding);

/// UTF-8 text as a string literal, with everything but letters beyond ASCII escaped where it must be.
std::string string_literal(std::string_view text);

}  // namespace clfit::io
