// The small JSON files that people edit.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "io/file/error.hpp"

namespace clfit::io {

inline constexpr std::uint64_t most_json_bytes = 256_KiB;

/// Turns a float that is whole, such as 1e8 or 4.0, into an unsigned integer.
void make_unsigned_if_whole(nlohmann::ordered_json& value);

/// Parses the bytes of a text file. Comments are allowed, and whole numbers are made unsigned. Refuses as
/// `id` a repeated key, and text past the limits on size, nesting and the length of a list. `origin` is a
/// sentence that tells the user where such a file comes from.
nlohmann::ordered_json parse_strict_json(const Place& place, std::string_view bytes, FindingId id,
                                         const std::string& origin);

}  // namespace clfit::io
