#include "base/bytes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace clfit {

std::string format_bytes(std::uint64_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return fmt::format("{:g} {}", std::round(value * 10) / 10, units.at(unit));
}

std::uint64_t parse_bytes(std::string_view text, std::string_view what) {
  constexpr std::array<std::pair<std::string_view, long double>, 10> units{{
      {"", 1},
      {"b", 1},
      {"kb", 1e3},
      {"mb", 1e6},
      {"gb", 1e9},
      {"tb", 1e12},
      {"kib", 0x1p10},
      {"mib", 0x1p20},
      {"gib", 0x1p30},
      {"tib", 0x1p40},
  }};
  const std::string_view size = trimmed(text);
  // Unlike a double, a long double holds every whole number of bytes.
  static_assert(std::numeric_limits<long double>::digits >= std::numeric_limits<std::size_t>::digits);
  long double count = 0;
  const auto [rest, status] = std::from_chars(size.data(), size.data() + size.size(), count);
  const std::string unit = lower_case(trimmed(size.substr(rest - size.data())));
  for (const auto& [name, unit_bytes] : units) {
    const long double bytes = std::round(count * unit_bytes);
    // A fraction of a larger unit is rounded to bytes, but a fraction of a byte is a mistake.
    if (unit_bytes == 1 && bytes != count) continue;
    if (status == std::errc{} && unit == name && bytes >= 1 && bytes < 0x1p63) {
      return static_cast<std::uint64_t>(bytes);
    }
  }
  if (status == std::errc{} && unit.size() == 1 &&
      std::string_view("kmgt").find(unit) != std::string_view::npos) {
    refuse(FindingId::usage, fmt::format("{} is \"{}\", which could count in 1024s or in 1000s.", what, size),
           fmt::format("write {0}iB or {0}B.", size));
  }
  refuse(FindingId::usage,
         fmt::format("{} takes a size in whole bytes, from one up, not \"{}\".", what, text),
         "write a number and a unit, such as 4096, 64KiB or 1.5GB (KiB is 1024 bytes, KB is 1000).");
}

void repeat_bytes(std::span<const std::byte> element, std::span<std::byte> to) {
  std::size_t filled_bytes = std::min(element.size(), to.size());
  std::copy_n(element.begin(), filled_bytes, to.begin());
  for (; filled_bytes < to.size(); filled_bytes *= 2) {
    std::memcpy(to.data() + filled_bytes, to.data(), std::min(filled_bytes, to.size() - filled_bytes));
  }
}

}  // namespace clfit
