#include "io/mtx/fields.hpp"

namespace clfit::io {
namespace {

/// The length of the blank that starts `text`, or zero. Text pasted from web pages has no-break spaces.
std::size_t blank_bytes(std::string_view text) {
  return is_blank(text.front()) ? 1 : text.starts_with("\xc2\xa0") ? 2 : 0;
}

}  // namespace

Fields::Fields(std::string_view line) {
  line = line.substr(0, line.find('%'));
  while (!line.empty()) {
    std::size_t length = 0;
    while (length < line.size() && blank_bytes(line.substr(length)) == 0) ++length;
    if (length > 0 && count++ < words.size()) words.at(count - 1) = line.substr(0, length);
    line.remove_prefix(length > 0 ? length : blank_bytes(line));
  }
}

}  // namespace clfit::io
