#include "launch/untyped/resolve.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <limits>
#include <vector>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/view_checks.hpp"
#include "io/convert/convert.hpp"
#include "io/csr/entry.hpp"
#include "io/text/number_text.hpp"
#include "model/index.hpp"

namespace clfit::launch {
namespace {

int depth_of(const Index& index) {
  int depth = 0;
  for (const detail::Term& term : terms_of(index)) {
    if (term.inner) depth = std::max(depth, 1 + depth_of(*term.inner));
  }
  return depth;
}

class WindowParser {
 public:
  WindowParser(std::string_view text, const WindowNames& names)
      : text_(text), names_(names), at_(text.find('[')) {}

  std::vector<Subscript> window() {
    std::vector<Subscript> subscripts;
    expect("[");
    do {
      if (accept("...") || (!subscripts.empty() && next_is("]"))) break;
      subscripts.push_back(subscript());
    } while (accept(","));
    expect("]");
    if (!rest().empty())
      refuse_here("nothing may follow the closing bracket",
                  "put all subscripts in one pair of brackets: a[y, x].");
    return subscripts;
  }

 private:
  static constexpr const char* notation =
      "a subscript is a position or begin:end, and each is a sum of constants and of ids (x, y, z, gx, gy, "
      "gz) times or divided by constants.";

  std::string_view rest() {
    while (at_ < text_.size() && std::isspace(static_cast<unsigned char>(text_[at_])) != 0) ++at_;
    return text_.substr(at_);
  }
  bool next_is(std::string_view token) { return rest().starts_with(token); }
  bool accept(std::string_view token) {
    const bool found = next_is(token);
    if (found) at_ += token.size();
    return found;
  }
  void expect(std::string_view token) {
    if (accept(token)) return;
    if (next_is("%")) refuse_here("a window cannot be periodic", "pass the array whole.");
    refuse_here(fmt::format("expected \"{}\"", token), notation);
  }
  [[noreturn]] void refuse_here(const std::string& cause, const Fix& fix) const {
    refuse(FindingId::bad_window,
           fmt::format("in the window {}, at character {}: {}.", text_, at_ + 1, cause), fix);
  }

  void refuse_if_negative(const Index& bound) const {
    if (!terms_of(bound).empty() || bound.constant() >= 0) return;
    refuse_here(
        fmt::format("{} lies before the array, since negative positions do not wrap", bound.constant()),
        "count from the start of the axis, or leave the bound out.");
  }

  /// Comparing two indices takes time exponential in their depth.
  [[nodiscard]] Index within_depth(Index index) const {
    constexpr int deepest = 8;
    if (depth_of(index) > deepest)
      refuse_here(fmt::format("divisions and tables may nest {} deep", deepest), "simplify the window.");
    return index;
  }

  Subscript subscript() {
    Subscript result;
    if (!next_is(":")) result.begin = sum();
    if (!accept(":")) {
      refuse_if_negative(*result.begin);
      return *result.begin;
    }
    if (!next_is(",") && !next_is("]") && !next_is(":")) result.end = sum();
    if (next_is(":"))
      refuse_here("a window has no step", "give the whole stretch, begin:end, or pass the array whole.");
    if (result.end) refuse_if_negative(*result.end);
    if (result.end && result.begin && same_terms(*result.begin, *result.end) &&
        result.end->constant() <= result.begin->constant()) {
      refuse_here("this stretch is empty", "the end is not included: three elements around x are x-1:x+2.");
    }
    return result;
  }

  Index sum() {
    Index result = product();
    while (next_is("+") || next_is("-")) result = result + product();
    return result;
  }

  Index product() {
    // The sign applies last, so that a - b/2 is a - (b/2).
    const bool is_negated = accept("-");
    if (!is_negated) accept("+");
    Index result = factor();
    while (next_is("*") || next_is("/")) {
      if (accept("*")) {
        result = result * factor();
      } else if (accept("//") || accept("/")) {
        result = within_depth(result / factor());
      }
    }
    return is_negated ? 0 - result : result;
  }

  Index factor() {
    constexpr int most_factors = 200;
    if (++factor_count_ > most_factors)
      refuse_here(fmt::format("a window may have {} numbers and names", most_factors), "simplify it.");
    if (accept("-")) return 0 - factor();
    if (accept("(")) {
      Index inner = sum();
      expect(")");
      return inner;
    }
    const std::string_view word = rest().substr(
        0, rest().find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"));
    if (word.empty()) refuse_here("expected a number or a name", notation);
    if (std::isdigit(static_cast<unsigned char>(word[0])) == 0) return named(word);
    const std::optional<std::int64_t> number = parsed_number<std::int64_t>(word);
    if (!number) refuse_here(fmt::format("{} is not a whole number below 2^63", word), notation);
    at_ += word.size();
    return *number;
  }

  Index named(std::string_view name) {
    const std::size_t name_at = at_;
    at_ += name.size();
    if (accept("[")) {
      const auto table = names_.tables.find(name);
      if (table == names_.tables.end()) {
        at_ = name_at;
        refuse_here(fmt::format("\"{}\" is not an input with one axis of integers", name),
                    {"pass the offset table with {}, with the window x:x+2.", {{Option::input}}});
      }
      const Index position = sum();
      expect("]");
      const ConstArrayView& entries = table->second;
      return within_depth(detail::table_entry(storage_of_view(entries), entries.type.kind, position));
    }
    for (std::size_t d = 0; d < 3; ++d) {
      if (name.back() == dimension_names.at(d) && (name.size() == 1 || (name.size() == 2 && name[0] == 'g')))
        return Id{d, name.size() == 2};
    }
    if (const auto constant = names_.constants.find(name); constant != names_.constants.end())
      return constant->second;
    at_ = name_at;
    refuse_here(
        fmt::format("\"{}\" is neither an id nor a fixed whole number", name),
        {"use x, y, z, gx, gy, gz, a parameter that {} gives a whole number, or such a macro from {}.",
         {{Option::value}, {Option::defines}}});
  }

  std::string_view text_;
  const WindowNames& names_;
  std::size_t at_;
  int factor_count_ = 0;
};

/// Splits "1, 2" or "(1, 2)" at its commas.
std::vector<std::string> lanes_in(std::string_view text) {
  text = trimmed(text);
  if (text.size() >= 2 && text.front() == '(' && text.back() == ')') text = text.substr(1, text.size() - 2);
  std::vector<std::string> lanes;
  while (!trimmed(text).empty()) {
    const std::size_t comma = text.find(',');
    lanes.emplace_back(trimmed(text.substr(0, comma)));
    text.remove_prefix(comma == std::string_view::npos ? text.size() : comma + 1);
  }
  return lanes;
}

std::optional<detail::ArgumentData> parse_step_value(std::string text) {
  using Kind = detail::ArgumentData::Kind;
  std::erase(text, ' ');
  for (std::size_t d = 0; d < 3; ++d) {
    for (const Id id : {Id{d, false}, Id{d, true}}) {
      const std::string name = name_of(id);
      if (text == fmt::format("count({})", name)) return detail::ArgumentData{.kind = Kind::count, .id = id};
      if (text == fmt::format("start({})", name)) return detail::ArgumentData{.kind = Kind::start, .id = id};
      const std::string head = fmt::format("count({},", name);
      if (!text.starts_with(head) || !text.ends_with(')')) continue;
      const std::string digits = text.substr(head.size(), text.size() - head.size() - 1);
      if (const auto end_id = parsed_number<std::uint64_t>(digits))
        return detail::ArgumentData{.kind = Kind::count, .id = id, .end_id = end_id};
    }
  }
  return std::nullopt;
}

[[noreturn]] void refuse_number(io::NumberFault fault, const std::string& word, const ElementType& type,
                                const std::string& what) {
  if (fault == io::NumberFault::not_a_number) {
    refuse(FindingId::arg_type_mismatch,
           fmt::format("{} has type {}, but is given \"{}\", which is not a number.", what, opencl_name(type),
                       word),
           "give a number, or in rebased mode count(x) or start(x).");
  }
  std::string fix = fault == io::NumberFault::too_small       ? "pass 0 if that is meant"
                    : fault == io::NumberFault::whole_changes ? "end it in .0 to have it rounded"
                                                              : "pass a smaller number";
  with_scalar_type(type.kind, [&]<class Scalar>(Scalar) {
    using Limits = std::numeric_limits<Scalar>;
    if (Limits::is_integer || fault == io::NumberFault::too_large)
      fix = fmt::format("pass a {} from {} to {}", Limits::is_integer ? "whole number" : "number",
                        +Limits::lowest(), +Limits::max());
  });
  refuse(FindingId::arg_out_of_range,
         fmt::format("{} has type {}, which cannot hold {}.", what, opencl_name(type), word),
         fix + ", or change the parameter's type.");
}

/// The bytes of one lane of `type`.
std::vector<std::byte> lane_bytes(const std::string& word, const ElementType& type, const std::string& what) {
  if (!is_integer(type.kind) && !is_real(type.kind)) {
    refuse(FindingId::arg_type_mismatch,
           fmt::format("{} has type {}, which a number cannot be converted to.", what, opencl_name(type)),
           "declare the parameter as an integer, a float or a double.");
  }
  return io::with_parsed_type(type.kind, [&]<class Value>(Value value) {
    if (const auto fault = io::parse_number(io::plain_number(word), {type.kind}, value))
      refuse_number(*fault, word, type, what);
    const ConstArrayView lane =
        io::convert_kind({&value, numeric_type(io::value_kind<Value>)}, type.kind, what);
    const auto* bytes = static_cast<const std::byte*>(lane.data);
    return std::vector(bytes, bytes + lane.size_bytes());
  });
}

}  // namespace

std::vector<Subscript> parse_window(std::string_view text, const WindowNames& names) {
  if (text.find('[') == std::string_view::npos) return {};
  return WindowParser(text, names).window();
}

std::optional<std::int64_t> parse_macro_number(std::string_view text) {
  const std::string lower = lower_case(trimmed(text));
  const std::size_t first_digit = lower.find_first_not_of("+-");
  if (first_digit <= 1 && lower[first_digit] == '0') {
    const std::string digits = lower.substr(0, lower.find_last_not_of("ul") + 1);
    if (const auto octal = parsed_number<std::int64_t>(digits.substr(digits[0] == '+' ? 1 : 0), 8))
      return octal;
  }
  const std::string plain = io::plain_number(text);
  return parsed_number<std::int64_t>(plain.substr(plain.starts_with('+') ? 1 : 0));
}

detail::ArgumentData parse_value(const std::string& text, const ElementType& type, const std::string& what) {
  if (auto step_value = parse_step_value(text)) {
    step_value->type = numeric_type(type.kind);
    return *step_value;
  }
  if (text.find('(') != std::string::npos && text.find("count") != std::string::npos) {
    refuse(FindingId::usage, fmt::format("{} is given \"{}\", which is no count of a slice.", what, text),
           "write count(x), or count(x,2000) to leave out the ids from 2000 on.");
  }
  const std::vector<std::string> lanes = lanes_in(text);
  if (lanes.size() != 1 && lanes.size() != type.lanes) {
    refuse(FindingId::arg_type_mismatch,
           fmt::format("{} has type {}, but is given {} in \"{}\".", what, opencl_name(type),
                       counted(lanes.size(), "number"), text),
           type.lanes > 1 ? fmt::format("give {} numbers between commas, or one for all.", type.lanes)
                          : "give one number, with a point before its fraction.");
  }
  detail::ArgumentData value{.type = numeric_type(type.kind, type.lanes)};
  for (std::size_t lane = 0; lane < type.lanes; ++lane) {
    const std::vector<std::byte> bytes = lane_bytes(lanes[std::min(lane, lanes.size() - 1)], type, what);
    value.bytes.insert(value.bytes.end(), bytes.begin(), bytes.end());
  }
  value.bytes.resize(value.type.size_bytes);
  return value;
}

}  // namespace clfit::launch
