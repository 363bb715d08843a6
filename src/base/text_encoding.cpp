#include "base/text_encoding.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <cstdint>

#include "base/error.hpp"

namespace clfit {
namespace {

constexpr std::string_view utf8_mark = "\xef\xbb\xbf";

}  // namespace

std::string decode_text(std::string_view bytes, const char* encoding, std::string_view name) {
  TextDecoder decoder(encoding, name);
  std::string text;
  while (!bytes.empty()) text += decoder.decode_some(bytes);
  return text;
}

std::string decode_text_file(std::string_view bytes, std::string_view name) {
  const char* const encoding = marked_encoding(bytes);
  const std::string decoded = encoding != nullptr ? decode_text(bytes, encoding, name) : "";
  std::string_view rest = encoding != nullptr ? decoded : bytes;
  std::string text;
  while (!(rest = without_byte_order_mark(rest)).empty()) {
    const std::string_view part = rest.substr(0, rest.find(utf8_mark));
    text += part;
    rest.remove_prefix(part.size());
  }
  return text;
}

const char* marked_encoding(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xff\xfe\0\0"sv) || bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32";
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") ? "UTF-16" : nullptr;
}

std::string_view without_byte_order_mark(std::string_view text) {
  while (text.starts_with(utf8_mark)) text.remove_prefix(utf8_mark.size());
  return text;
}

TextDecoder::TextDecoder(const char* encoding, std::string_view name) : encoding_(encoding), name_(name) {
  iconv_t opened = ::iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    refuse(FindingId::unsupported_format,
           fmt::format("{} is in {}, which this system cannot convert.", name, encoding),
           "save it as UTF-8.");
  }
  converter_.reset(opened, ::iconv_close);
}

std::string TextDecoder::decode_some(std::string_view& bytes) {
  constexpr std::size_t longest_character_bytes = 4;
  std::string text(2 * bytes.size() + longest_character_bytes, '\0');
  // iconv only reads through this pointer.
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data();
  std::size_t from_bytes = bytes.size();
  std::size_t to_bytes = text.size();
  ::iconv(converter_.get(), &from, &from_bytes, &to, &to_bytes);
  if (from == bytes.data()) {
    refuse(FindingId::damaged_file, fmt::format("{} is damaged: it is not valid {}.", name_, encoding_),
           "copy or download it again in binary mode, or save it as UTF-8.");
  }
  bytes.remove_prefix(from - bytes.data());
  text.resize(to - text.data());
  return text;
}

}  // namespace clfit
