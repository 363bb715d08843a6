// The fields of a Matrix Market line.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace clfit::io {

constexpr bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }

/// The words of a line up to any % sign: how many there are, and the first few.
struct Fields {
  explicit Fields(std::string_view line);

  std::array<std::string_view, 5> words;
  std::size_t count = 0;
};

}  // namespace clfit::io
