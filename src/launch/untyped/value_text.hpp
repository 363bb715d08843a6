// Reads values that are given as text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "clfit/argument.hpp"

namespace clfit::launch {

/// Reads a macro's value as the compiler does, for which 010 is eight. Returns nothing unless it is a whole
/// number.
std::optional<std::int64_t> parse_macro_number(std::string_view text);

/// Reads a number, the lanes of a vector, count(x) or start(x), for a parameter of `type` that `what`
/// describes.
detail::ArgumentData parse_value(const std::string& text, const ElementType& type, const std::string& what);

}  // namespace clfit::launch
