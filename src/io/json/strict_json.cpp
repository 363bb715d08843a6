#include "io/json/strict_json.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <set>
#include <vector>

#include "base/text_encoding.hpp"

namespace clfit::io {

void make_unsigned_if_whole(nlohmann::ordered_json& value) {
  if (!value.is_number_float()) return;
  const auto number = value.get<double>();
  if (number >= 0 && number < 0x1p53 && std::floor(number) == number)
    value = static_cast<std::uint64_t>(number);
}

nlohmann::ordered_json parse_strict_json(const Place& place, std::string_view bytes, FindingId id,
                                         const std::string& origin) {
  using Json = nlohmann::ordered_json;
  using Event = Json::parse_event_t;
  constexpr std::size_t deepest = 8;
  // The JSON library takes time that grows with the square of the number of members.
  constexpr std::size_t most_members = 256;
  const auto reject = [&](const std::string& cause) { refuse_at(place, id, cause, origin); };
  if (bytes.size() > most_json_bytes)
    reject("the file is larger than the limit of " + format_bytes(most_json_bytes));
  const std::string text = decode_text_file(bytes, place.name);
  if (text.find('\0') != std::string::npos)
    refuse_at(place, id, "the file is binary, or UTF-16 text without a byte-order mark", "save it as UTF-8.");

  struct Bracket {
    std::size_t member_count = 0;
    std::set<std::string> keys;
  };
  std::vector<Bracket> open;
  const auto watch = [&](int /*depth*/, Event event, Json& value) {
    if (event == Event::object_end || event == Event::array_end) {
      open.pop_back();
    } else if (event == Event::key) {
      if (!open.back().keys.insert(value.get<std::string>()).second)
        refuse_at(place, id, "the key " + excerpt(value.get<std::string>()) + " is given twice",
                  "remove one.");
    } else {
      if (!open.empty() && ++open.back().member_count > most_members)
        reject(fmt::format("a list or an object in the file has more than {} members", most_members));
      if (event != Event::value) open.emplace_back();
      make_unsigned_if_whole(value);
      if (open.size() > deepest) reject(fmt::format("the file nests deeper than {} brackets", deepest));
    }
    return true;
  };
  try {
    return Json::parse(text, watch, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    refuse_at(place, id, fmt::format("the file is not JSON: {}", reason.substr(reason.find(' ') + 1, 200)),
              "mend it there. " + origin);
  }
}

}  // namespace clfit::io
