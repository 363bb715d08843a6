// What a reader has to be told about text, which has neither an element type nor a stated layout.
#pragma once

#include <complex>
#include <cstdint>

#include "base/element_type.hpp"
#include "io/text/number_text.hpp"

namespace clfit::io {

struct ReadOptions {
  /// The type of the numbers in Matrix Market files and tables. Complex numbers get two of it.
  NumberType text;
  /// A vector is as likely here as a matrix, so lines such as "1,5" may be one column or two.
  bool may_be_vector = false;
};

/// Calls `action` with a zero of the C++ type that parse_number() reads values of `kind` into.
template <class Action>
auto with_parsed_type(TypeKind kind, Action action) {
  if (is_signed_integer(kind)) return action(std::int64_t{});
  if (is_integer(kind)) return action(std::uint64_t{});
  return action(double{});
}

/// The same for values that may be complex.
template <class Action>
auto with_parsed_type(TypeKind kind, bool are_complex, Action action) {
  return are_complex ? action(std::complex<double>{}) : with_parsed_type(kind, action);
}

}  // namespace clfit::io
