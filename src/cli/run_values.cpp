#include "cli/run_values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "cli/run_flags.hpp"
#include "core/element_type.hpp"
#include "core/error.hpp"
#include "core/index.hpp"
#include "core/text.hpp"

namespace clfit::cli {
namespace {

/// All of `text` but for any of the letters in `suffixes`.
template <class Value, class... Base>
std::optional<Value> read_all(std::string_view text, std::string_view suffixes, Base... base) {
  Value value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  const bool is_all =
      error == std::errc() && text.find_first_not_of(suffixes, end - text.data()) == std::string_view::npos;
  return is_all ? std::optional(value) : std::nullopt;
}

std::optional<detail::ArgumentData> parse_step_value(std::string text) {
  std::erase(text, ' ');
  for (std::size_t d = 0; d < 3; ++d) {
    for (const Id id : {Id{d, false}, Id{d, true}}) {
      const std::string name = name_of(id);
      if (text == fmt::format("count({})", name)) return count(id).data();
      if (text == fmt::format("start({})", name)) return start(id).data();
      const std::string head = fmt::format("count({},", name);
      if (!text.starts_with(head) || !text.ends_with(')')) continue;
      const std::string digits = text.substr(head.size(), text.size() - head.size() - 1);
      if (const auto end_id = read_all<std::uint64_t>(digits, "")) return count(id, *end_id).data();
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<kernel::Number> parse_number(std::string_view text) {
  const std::string lower = lower_case(trimmed(text));
  std::string_view digits = lower;
  if (digits == "true" || digits == "false") return std::uint64_t{digits == "true" ? 1U : 0U};
  if (digits.starts_with('+')) digits.remove_prefix(1);
  if (digits.starts_with("0x")) return read_all<std::uint64_t>(digits.substr(2), "ul", 16);
  if (digits.starts_with("-0x")) {
    const auto size = read_all<std::int64_t>(digits.substr(3), "l", 16);
    return size && *size >= 0 ? std::optional<kernel::Number>(-*size) : std::nullopt;
  }
  if (const auto whole = read_all<std::uint64_t>(digits, "ul")) return *whole;
  if (const auto negative = read_all<std::int64_t>(digits, "l"); negative && *negative != 0) return *negative;
  return read_all<double>(digits, "f");
}

std::optional<kernel::Number> parse_macro_number(std::string_view text) {
  const std::string lower = lower_case(trimmed(text));
  const std::size_t first_digit = lower.find_first_not_of("+-");
  if (first_digit <= 1 && lower[first_digit] == '0') {
    if (const auto octal =
            read_all<std::int64_t>(std::string_view(lower).substr(lower[0] == '+' ? 1 : 0), "ul", 8))
      return *octal;
  }
  return parse_number(text);
}

detail::ArgumentData parse_value(const std::string& text, const ElementType& type, const std::string& what) {
  if (auto step_value = parse_step_value(text)) {
    step_value->type = numeric_type(type.kind);
    return *step_value;
  }
  if (text.find('(') != std::string::npos && text.find("count") != std::string::npos) {
    refuse("usage", fmt::format("{} is given \"{}\", which is no count of a slice.", what, text),
           "write count(x), or count(x,2000) to leave out the ids from 2000 on.");
  }
  const std::vector<std::string> lanes = split_list(text);
  if (lanes.size() != 1 && lanes.size() != type.lanes) {
    refuse("arg-type-mismatch",
           fmt::format("{} has type {}, but is given {} in \"{}\".", what, opencl_name(type),
                       counted(lanes.size(), "number"), text),
           type.lanes > 1 ? fmt::format("give {} numbers between commas, or one for all.", type.lanes)
                          : "give one number, with a point before its fraction.");
  }
  detail::ArgumentData value{.type = numeric_type(type.kind, type.lanes)};
  for (std::size_t lane = 0; lane < type.lanes; ++lane) {
    const std::string& word = lanes[std::min(lane, lanes.size() - 1)];
    const std::optional<kernel::Number> number = parse_number(word);
    if (!number) {
      refuse("arg-type-mismatch",
             fmt::format("{} has type {}, but is given \"{}\", which is not a number.", what,
                         opencl_name(type), word),
             "give a number, or in rebased mode count(x) or start(x).");
    }
    const std::vector<std::byte> bytes = kernel::number_as(type.kind, *number, what);
    value.bytes.insert(value.bytes.end(), bytes.begin(), bytes.end());
  }
  value.bytes.resize(value.type.size_bytes);
  return value;
}

}  // namespace clfit::cli
