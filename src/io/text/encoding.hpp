// Decoding a text file that may be too large to hold. base/text_encoding.hpp serves those that are read
// whole.
#pragma once

#include <optional>

#include "base/text_encoding.hpp"
#include "io/file/input.hpp"

namespace clfit::io {

/// If `input` starts with the byte-order mark of UTF-16 or UTF-32, returns a source of its text in UTF-8.
/// Otherwise it skips any mark of UTF-8, and `input` itself serves, so that a file can still be mapped.
std::optional<Input::Source> decode_text_stream(Input& input);

}  // namespace clfit::io
