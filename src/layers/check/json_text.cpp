#include "layers/check/json_text.hpp"

#include <fmt/format.h>

#include <array>
#include <bit>

namespace clfit::layer {
namespace {

/// The length of the character of several bytes that `text` starts with; 0 if it is not one.
std::size_t multibyte_length(std::string_view text) {
  constexpr std::array<char32_t, 5> least{0, 0, 0x80, 0x800, 0x10000};
  const auto first = static_cast<unsigned char>(text[0]);
  const auto length = static_cast<std::size_t>(std::countl_one(first));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = first & (0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6U | (next & 0x3FU);
  }
  return code >= least.at(length) && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? length : 0;
}

}  // namespace

std::string json_string(std::string_view text) {
  std::string json = "\"";
  for (std::size_t length = 0; !text.empty(); text.remove_prefix(std::max<std::size_t>(length, 1))) {
    const auto code = static_cast<unsigned char>(text[0]);
    length = multibyte_length(text);
    if (code >= 0x80) {
      json += length != 0 ? text.substr(0, length) : "\\ufffd";
    } else if (code == '"' || code == '\\' || code == '\n') {
      json += {'\\', code == '\n' ? 'n' : text[0]};
    } else if (code < ' ') {
      json += fmt::format("\\u{:04x}", code);
    } else {
      json += text[0];
    }
  }
  return json + '"';
}

}  // namespace clfit::layer
