#include "launch/untyped/window_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.hpp"
#include "launch/untyped/resolve.hpp"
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
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error != std::errc() || end != word.data() + word.size())
      refuse_here(fmt::format("{} is not a whole number below 2^63", word), notation);
    at_ += word.size();
    return number;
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

}  // namespace

std::vector<Subscript> parse_window(std::string_view text, const WindowNames& names) {
  if (text.find('[') == std::string_view::npos) return {};
  return WindowParser(text, names).window();
}

}  // namespace clfit::launch
