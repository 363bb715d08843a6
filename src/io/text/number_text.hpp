// Parsing numbers, with a check that the type they are meant for can hold them.
#pragma once

#include <complex>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "clfit/files.hpp"

namespace clfit::io {

struct NumberType {
  TypeKind kind = TypeKind::f64;  ///< An integer or floating-point kind.
  Rounding rounding = Rounding::strict;
};

enum class NumberFault { not_a_number, too_large, too_small, fraction, whole_changes };

/// Reads a number as C or Fortran prints it, and returns why `type` cannot hold it, if it cannot.
///
/// The first form is for the floating-point kinds, and leaves the last rounding to the caller. A number
/// written in digits alone counts as whole. The other is for std::int64_t and std::uint64_t, and is exact
/// for any spelling: "7", "7.0" or "0.7e1".
std::optional<NumberFault> parse_number(std::string_view word, const NumberType& type, double& value);
template <std::integral Integer>
std::optional<NumberFault> parse_number(std::string_view word, const NumberType& type, Integer& value);

/// Calls `action` with a zero of the C++ type that parse_number() reads values of `kind` into.
template <class Action>
auto with_parsed_type(TypeKind kind, Action action) {
  if (is_signed_integer(kind)) return action(std::int64_t{});
  if (is_integer(kind)) return action(std::uint64_t{});
  return action(double{});
}

template <class Action>
auto with_parsed_type(TypeKind kind, bool are_complex, Action action) {
  return are_complex ? action(std::complex<double>{}) : with_parsed_type(kind, action);
}

/// Whether `word` is a number, of whatever size.
bool is_number_text(std::string_view word);

/// Whether a number has only zeros before its exponent.
bool is_written_zero(std::string_view word);

/// Reads an index or a size. A number that is out of range gives the smallest or largest std::int64_t.
std::optional<std::int64_t> parse_whole(std::string_view word);

/// A finding about a line of text, without its place.
struct LineFault {
  FindingId id;
  std::string cause;
  Fix fix;
};

/// The finding for a value in a file that parse_number() declined.
LineFault describe_fault(NumberFault fault, std::string_view word, TypeKind kind);

/// The pattern in which a number was printed, from its decimal point on: "-1.25e-07" gives ".00e+00".
std::string printed_form(std::string_view number);

/// Spells a C literal, or true or false, in decimal and without its suffix: "0x10u" gives "16". Text that is
/// no number stays no number.
std::string plain_number(std::string_view text);

}  // namespace clfit::io
