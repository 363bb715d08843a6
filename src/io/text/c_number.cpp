#include "io/text/c_number.hpp"

#include <charconv>
#include <cstdint>

#include "base/text.hpp"

namespace clfit::io {

std::string plain_number(std::string_view text) {
  std::string lower = lower_case(trimmed(text));
  if (lower == "true" || lower == "false") return lower == "true" ? "1" : "0";
  const std::string sign = lower.substr(0, lower.find_first_of("+-") == 0 ? 1 : 0);
  if (lower.starts_with(sign + "0x")) {
    std::uint64_t magnitude = 0;
    const auto [end, error] =
        std::from_chars(lower.data() + sign.size() + 2, lower.data() + lower.size(), magnitude, 16);
    const bool is_whole =
        error == std::errc() && lower.find_first_not_of("ul", end - lower.data()) == std::string::npos;
    return is_whole ? sign + std::to_string(magnitude) : lower;
  }
  const std::size_t last = lower.find_last_of("0123456789.");
  if (last == std::string::npos || lower.find_first_not_of("fhlu", last + 1) != std::string::npos)
    return lower;
  return lower.substr(0, last + 1);
}

}  // namespace clfit::io
