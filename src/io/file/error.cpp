#include "io/file/error.hpp"

#include <fmt/format.h>

#include <system_error>
#include <utility>

namespace clfit::io {

void refuse_at(const Place& place, FindingId id, std::string_view cause, Fix fix) {
  if (place.line == 0) refuse(id, fmt::format("{}: {}.", place.name, cause), std::move(fix));
  refuse(id, fmt::format("{}, line {}: {}.", place.name, place.line, cause), std::move(fix),
         fmt::format("{}:{}", place.name, place.line));
}

void refuse_truncated(const Place& place, std::string_view cause) {
  refuse_at(place, FindingId::truncated_file, fmt::format("the file is truncated: {}", cause),
            "copy or download it again, and check that the program that wrote it finished.");
}

void refuse_damaged(const Place& place, std::string_view cause) {
  refuse_at(place, FindingId::damaged_file, fmt::format("the file is damaged: {}", cause),
            "copy or download it again in binary mode, or save it anew.");
}

std::string system_message(int error_number) { return std::generic_category().message(error_number); }

std::string hex_escaped(std::string_view text, bool (*is_plain)(unsigned char)) {
  std::string shown;
  for (const unsigned char byte : text)
    shown += is_plain(byte) ? std::string(1, static_cast<char>(byte)) : fmt::format("\\x{:02x}", byte);
  return shown;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 60;
  const auto is_plain = [](unsigned char byte) { return (byte >= ' ' && byte <= '~') || byte == '\t'; };
  return fmt::format("\"{}{}\"", hex_escaped(text.substr(0, longest), is_plain),
                     text.size() > longest ? "..." : "");
}

}  // namespace clfit::io
