// Findings about files.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace clfit::io {

/// What a finding is about: a file or an archive's member, and a line if that is not zero.
struct Place {
  std::string name;
  std::uint64_t line = 0;
};

/// Throws "NAME, line N: CAUSE."
[[noreturn]] void refuse_at(const Place& place, FindingId id, std::string_view cause, Fix fix);

/// The first refuses a file that ends early, and the second one whose bytes contradict its format.
[[noreturn]] void refuse_truncated(const Place& place, std::string_view cause);
[[noreturn]] void refuse_damaged(const Place& place, std::string_view cause);

/// Like strerror(), but safe in any thread.
std::string system_message(int error_number);

/// Spells each byte that is not plain as \xNN.
std::string hex_escaped(std::string_view text, bool (*is_plain)(unsigned char));

/// Quotes and shortens text from a file for a message, and escapes all but printable ASCII.
std::string excerpt(std::string_view text);

}  // namespace clfit::io
