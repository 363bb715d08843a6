// Turning bytes into UTF-8 text. Nothing is guessed: an encoding is known, or a byte-order mark states it.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace clfit {

/// Converts text to UTF-8 from `encoding`, which is one of iconv's names, such as "ISO-8859-1". Refuses bytes
/// that are not valid in it, and calls them `name` in the message.
std::string decode_text(std::string_view bytes, const char* encoding, std::string_view name = "the text");

/// The text of a file in UTF-8, without byte-order marks, even those that joining files left in the middle.
/// A file without the mark of UTF-16 or UTF-32 is taken to be UTF-8, and is not validated, so that a comment
/// in a legacy encoding does no harm.
std::string decode_text_file(std::string_view bytes, std::string_view name);

/// "UTF-16" or "UTF-32" if `bytes` starts with the byte-order mark of one, and null otherwise.
const char* marked_encoding(std::string_view bytes);

/// UTF-8 text without the byte-order marks at its start.
std::string_view without_byte_order_mark(std::string_view text);

/// Does the work of decode_text() for text that arrives in blocks.
class TextDecoder {
 public:
  TextDecoder(const char* encoding, std::string_view name);

  /// Converts at least one character from the start of `bytes`, which is not empty, and removes what it
  /// converted. A character that the block cuts short stays in `bytes`.
  std::string decode_some(std::string_view& bytes);

 private:
  std::string encoding_;
  std::string name_;
  std::shared_ptr<void> converter_;
};

}  // namespace clfit
