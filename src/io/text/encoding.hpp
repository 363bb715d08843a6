// Text in other encodings than UTF-8.
#pragma once

#include <optional>

#include "io/file/input.hpp"

namespace clfit::io {

/// If `input` starts with the byte-order mark of UTF-16 or UTF-32, a source of the same text in UTF-8.
std::optional<Input::Source> recoded_as_utf8(Input& input);

}  // namespace clfit::io
