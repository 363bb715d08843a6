// Reads windows that are given as text. docs/windows.md has the notation.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "clfit/array_view.hpp"
#include "clfit/window.hpp"

namespace clfit::launch {

/// What a window may name besides the ids. An id hides a constant of the same name.
struct WindowNames {
  std::map<std::string, std::int64_t, std::less<>> constants;
  std::map<std::string, ConstArrayView, std::less<>> tables;
};

/// Returns the subscripts of "src[y-2:y+3, :]", or none if there is no bracket. Refuses with "bad-window".
std::vector<Subscript> parse_window(std::string_view text, const WindowNames& names);

}  // namespace clfit::launch
