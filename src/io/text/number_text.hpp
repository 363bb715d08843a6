// Numbers as text, in files and on the command line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "clfit/element_type.hpp"
#include "io/convert.hpp"

#include "base/error.hpp"

namespace clfit::io {

/// What a number is read as.
struct NumberType {
  TypeKind kind = TypeKind::f64;  ///< An integer or floating-point kind.
  Rounding rounding = Rounding::strict;
};

enum class NumberFault { not_a_number, too_large, too_small, fraction, whole_changes };

/// Reads a number as C or Fortran prints it, and returns why `type` cannot hold it, if it cannot.
///
/// The first form is for the floating-point kinds, and leaves the last rounding to the caller. A number
/// written in digits alone counts as whole. The others are for signed and unsigned integers, and are exact
/// for any spelling: "7", "7.0" or "0.7e1".
std::optional<NumberFault> parse_number(std::string_view word, const NumberType& type, double& value);
std::optional<NumberFault> parse_number(std::string_view word, const NumberType& type, std::int64_t& value);
std::optional<NumberFault> parse_number(std::string_view word, const NumberType& type, std::uint64_t& value);

/// Whether `word` is a number, of whatever size.
bool is_number_text(std::string_view word);

/// Whether a number has only zeros before its exponent.
bool is_written_zero(std::string_view word);

/// An index or a size. One beyond the range of the result gives the nearest end of that range.
std::optional<std::int64_t> parse_whole(std::string_view word);

/// A finding about a line of text, without its place.
struct LineFault {
  FindingId id;
  std::string cause;
  std::string fix;
};

/// The finding for a value in a file that parse_number() declined.
LineFault describe_fault(NumberFault fault, std::string_view word, TypeKind kind);

/// A number from its point on, without its digits' values: "-1.25e-07" gives ".00e+00".
std::string printed_form(std::string_view number);

}  // namespace clfit::io
