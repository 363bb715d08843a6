// Numbers on the command line, such as the values of clfit run's --set.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "clfit/argument.hpp"
#include "launch/arguments/numbers.hpp"

namespace clfit::cli {

/// A number as C writes it, or true or false, in decimal and without its suffix: "0x10u" gives "16".
/// Other text stays no number.
std::string plain_number(std::string_view text);

/// As the compiler reads the value of a -D, for which 010 is eight. Nothing unless it is a whole number.
std::optional<launch::Number> parse_macro_number(std::string_view text);

/// A number, the lanes of a vector, count(x) or start(x), for a parameter of `type` that `what` describes.
detail::ArgumentData parse_value(const std::string& text, const ElementType& type, const std::string& what);

}  // namespace clfit::cli
