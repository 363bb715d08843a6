// JSON strings, for code that is loaded into other programs and so does without a JSON library.
#pragma once

#include <string>
#include <string_view>

namespace clfit::layer {

/// `text` in quotes, on one line. Programs pass any bytes: those that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

}  // namespace clfit::layer
