#include "io/text/number_text.hpp"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/half.hpp"
#include "base/text.hpp"
#include "io/convert/convert.hpp"
#include "io/file/error.hpp"

namespace clfit::io {
namespace {

/// Gives infinity or zero for a number beyond the range of a double.
std::optional<double> parse_unbounded(std::string_view word) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  double value = 0;
  // Versions of fast_float differ on whether leaving the range is an error; all store zero or infinity.
  const auto parse = [&](std::string_view text) {
    return static_cast<std::size_t>(
        fast_float::from_chars(text.data(), text.data() + text.size(), value).ptr - text.data());
  };
  const std::size_t length = parse(word);
  if (length == 0) return std::nullopt;
  if (length == word.size()) return value;

  // Fortran marks exponents with D or Q, and leaves the letter out before three digits: 1.5D+00, 1.5-100.
  std::string_view exponent = word.substr(length);
  if (exponent.find_first_of("dDqQ") == 0) {
    exponent.remove_prefix(1);
  } else if (exponent.size() != 4 || exponent.find_first_of("+-") != 0 || word.find('.') >= length) {
    return std::nullopt;
  }
  thread_local std::string respelled;
  respelled.assign(word.substr(0, length)).append(1, 'e').append(exponent);
  if (parse(respelled) != respelled.size()) return std::nullopt;
  return value;
}

std::string_view without_leading(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

bool is_infinity_or_nan(std::string_view number) { return number.find_first_of("nN") != std::string::npos; }

/// Finds the absolute value of a whole number from its digits, without floating-point arithmetic.
std::optional<NumberFault> parse_magnitude(std::string_view word, std::uint64_t& magnitude) {
  const std::string_view number = word.substr(word.find_first_of("+-") == 0 ? 1 : 0);
  const char* const end = number.data() + number.size();
  if (const auto plain = std::from_chars(number.data(), end, magnitude);
      plain.ec == std::errc{} && plain.ptr == end) {
    return std::nullopt;
  }
  if (!is_number_text(word)) return NumberFault::not_a_number;
  if (is_infinity_or_nan(word)) return NumberFault::fraction;
  magnitude = 0;
  if (is_written_zero(word)) return std::nullopt;

  std::string digits(number.substr(0, number.find_first_not_of("0123456789.")));
  const std::string_view exponent = without_leading(number.substr(digits.size()), "eEdDqQ+");
  std::int32_t stated_power = 0;
  if (std::from_chars(exponent.data(), end, stated_power).ec == std::errc::result_out_of_range)
    return exponent.starts_with('-') ? NumberFault::fraction : NumberFault::too_large;
  const std::size_t point = std::min(digits.find('.'), digits.size());
  digits.erase(point, 1);
  const std::int64_t whole_digits = static_cast<std::int64_t>(point) + stated_power;
  if (static_cast<std::int64_t>(digits.find_last_not_of('0')) >= whole_digits) return NumberFault::fraction;
  if (whole_digits - static_cast<std::int64_t>(digits.find_first_not_of('0')) > 20)
    return NumberFault::too_large;
  digits.resize(whole_digits, '0');
  if (std::from_chars(digits.data(), digits.data() + digits.size(), magnitude).ec != std::errc{})
    return NumberFault::too_large;
  return std::nullopt;
}

}  // namespace

std::optional<NumberFault> parse_number(std::string_view word, const NumberType& type, double& value) {
  const std::optional<double> number = parse_unbounded(word);
  if (!number) return NumberFault::not_a_number;
  value = *number;
  const double held = std::abs(type.kind == TypeKind::f16   ? static_cast<double>(Half(value))
                               : type.kind == TypeKind::f32 ? static_cast<float>(value)
                                                            : value);
  if (std::isinf(held) && !is_infinity_or_nan(word)) return NumberFault::too_large;
  if (held == 0 && !is_written_zero(word)) return NumberFault::too_small;
  if (type.rounding == Rounding::requested || held < exact_whole_limit(type.kind)) return std::nullopt;
  const std::string_view digits = without_leading(word, "+-0");
  if (digits.find_first_not_of("0123456789") == std::string::npos && digits != fmt::format("{:.0f}", held))
    return NumberFault::whole_changes;
  return std::nullopt;
}

template <std::integral Integer>
std::optional<NumberFault> parse_number(std::string_view word, const NumberType& type, Integer& value) {
  std::uint64_t magnitude = 0;
  if (const auto fault = parse_magnitude(word, magnitude)) return fault;
  const bool is_negative = word.starts_with('-');
  const std::uint64_t largest =
      static_cast<std::uint64_t>(std::numeric_limits<Integer>::max()) >> (64 - 8 * scalar_bytes(type.kind));
  if (magnitude > (!is_negative ? largest : std::is_signed_v<Integer> ? largest + 1 : 0))
    return NumberFault::too_large;
  value = static_cast<Integer>(is_negative ? -magnitude : magnitude);
  return std::nullopt;
}

template std::optional<NumberFault> parse_number(std::string_view, const NumberType&, std::int64_t&);
template std::optional<NumberFault> parse_number(std::string_view, const NumberType&, std::uint64_t&);

bool is_number_text(std::string_view word) { return parse_unbounded(word).has_value(); }

bool is_written_zero(std::string_view word) {
  const std::string_view rest = without_leading(without_leading(word, "+-"), "0.");
  return rest.empty() || rest.front() < '1' || rest.front() > '9';
}

std::optional<std::int64_t> parse_whole(std::string_view word) {
  using Limits = std::numeric_limits<std::int64_t>;
  std::int64_t whole = 0;
  const auto fault = parse_number(word, {TypeKind::i64}, whole);
  if (fault == NumberFault::too_large) return word.starts_with('-') ? Limits::min() : Limits::max();
  return fault ? std::nullopt : std::optional(whole);
}

LineFault describe_fault(NumberFault fault, std::string_view word, TypeKind kind) {
  const auto out_of_range = [&](std::string_view reason, Fix fix) {
    return LineFault{FindingId::value_out_of_range,
                     fmt::format("the value {} does not fit {}{}", excerpt(word), kind_name(kind), reason),
                     std::move(fix)};
  };
  switch (fault) {
    case NumberFault::too_large:
      return out_of_range("", is_integer(kind) ? "correct it, or use a type that holds it."
                                               : "scale the data, or write inf if that is meant.");
    case NumberFault::too_small:
      return out_of_range(": it would become zero", "scale the data, or write 0 if that is meant.");
    case NumberFault::fraction:
      return out_of_range(": it is not a whole number", "round it, or use a floating-point type.");
    case NumberFault::whole_changes:
      return out_of_range(": it would become another whole number", accept_rounding_fix());
    case NumberFault::not_a_number:
      break;
  }
  if (word.find(',') != std::string_view::npos) {
    return {
        FindingId::bad_entry,
        fmt::format("the value {} has a comma, which may be a decimal comma or a separator", excerpt(word)),
        "write numbers with a decimal point and no separators, as programs do under LC_ALL=C."};
  }
  return {FindingId::bad_entry, fmt::format("the value {} is not a number", excerpt(word)),
          "write numbers like 3, -0.5, 1.5e-3 or 1.5D-03."};
}

std::string printed_form(std::string_view number) {
  std::string form(number.substr(std::min(number.find('.'), number.size())));
  for (char& letter : form) letter = letter == '-' ? '+' : letter >= '0' && letter <= '9' ? '0' : letter;
  return form;
}

std::string plain_number(std::string_view text) {
  std::string lower = lower_case(trimmed(text));
  if (lower == "true" || lower == "false") return lower == "true" ? "1" : "0";
  const std::string sign = lower.substr(0, lower.find_first_of("+-") == 0 ? 1 : 0);
  if (lower.starts_with(sign + "0x")) {
    const std::string digits = lower.substr(0, lower.find_last_not_of("ul") + 1).substr(sign.size() + 2);
    const auto magnitude = parsed_number<std::uint64_t>(digits, 16);
    return magnitude ? sign + std::to_string(*magnitude) : lower;
  }
  const std::size_t last = lower.find_last_of("0123456789.");
  if (last == std::string::npos || lower.find_first_not_of("fhlu", last + 1) != std::string::npos)
    return lower;
  return lower.substr(0, last + 1);
}

}  // namespace clfit::io
