// Windows: which part of an array a work-item touches. docs/binaries.md teaches the notation.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "clfit/detail/index_terms.hpp"
#include "clfit/detail/internals.hpp"
#include "clfit/views.hpp"

namespace clfit {

/// A position along one axis: a sum of constants, and of ids times or divided by constants.
class Index {
 public:
  template <std::integral Integer>
  Index(Integer constant) : state_{static_cast<std::int64_t>(constant), {}} {
    if (static_cast<Integer>(state_.constant) != constant ||
        (state_.constant < 0 && std::is_unsigned_v<Integer>))
      detail::refuse_large_number();
  }
  Index(Id id) : state_{0, {{.id = id}}} {}

  /// The part of the sum that depends on no id.
  [[nodiscard]] std::int64_t constant() const { return state_.constant; }

 private:
  friend detail::Internals;
  Index(std::in_place_t /*tag*/, detail::TermSum state) : state_(std::move(state)) {}

  detail::TermSum state_;
};

Index operator+(const Index& a, const Index& b);
Index operator-(const Index& a, const Index& b);
/// One of the two must be a constant.
Index operator*(const Index& a, const Index& b);
/// `b` must be a constant above zero. The quotient is rounded down.
Index operator/(const Index& a, const Index& b);

/// table[position], for ragged arrays. The kernel also needs the table, as an argument of its own.
template <HostArray Array>
requires std::integral<element_of<const Array>> Index entry(const Array& table, const Index& position) {
  return detail::table_entry(detail::storage_of(table), detail::kind_of<element_of<const Array>>(), position);
}
/// The index keeps a temporary table alive.
template <HostArray Array>
requires(!std::is_reference_v<Array> && std::integral<element_of<Array>>) Index
    entry(Array&& table, const Index& position) {
  return detail::table_entry(detail::storage_of(std::forward<Array>(table)),
                             detail::kind_of<element_of<Array>>(), position);
}

/// What a work-item touches along one axis: one position, a run of them, or all. It is clipped to the array.
struct Subscript {
  Subscript() = default;
  template <std::convertible_to<Index> Position>
  Subscript(const Position& position) : begin(position), end(*begin + 1) {}

  std::optional<Index> begin;  ///< If it is empty, the axis's start is meant.
  std::optional<Index> end;    ///< It is not included. If it is empty, the axis's end is meant.
};

/// From `begin` up to, but not including, `end`.
inline Subscript between(const Index& begin, const Index& end) {
  Subscript subscript;
  subscript.begin = begin;
  subscript.end = end;
  return subscript;
}

namespace ids {
inline constexpr Id x{0}, y{1}, z{2};
inline constexpr Id gx{0, true}, gy{1, true}, gz{2, true};
inline const Subscript all;
}  // namespace ids

}  // namespace clfit
