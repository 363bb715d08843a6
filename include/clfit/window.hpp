// Windows: which part of an array a work-item touches. docs/windows.md teaches the notation.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "clfit/views.hpp"

namespace clfit {

/// A work-item's global id, or its group's id, in one dimension.
struct Id {
  std::size_t dimension = 0;
  bool of_group = false;

  bool operator==(const Id&) const = default;
};

class Index;

namespace detail {

/// An array of integers in host memory.
struct Table {
  const std::byte* data = nullptr;
  std::size_t size = 0;
  TypeKind kind = TypeKind::i32;

  bool operator==(const Table&) const = default;
};

/// `factor` times: an id, `inner` / `divisor`, or the entry of `table` at `inner`.
struct Term {
  enum class Kind { id, quotient, entry };

  Kind kind = Kind::id;
  std::int64_t factor = 1;
  Id id;
  std::int64_t divisor = 1;
  Table table;
  std::shared_ptr<const Index> inner;
  /// Keeps the memory of `table` alive, if it was a temporary.
  std::shared_ptr<const void> table_owner;
};

Index table_entry(const Table& table, const Index& position);
Index table_entry(const Storage& table, TypeKind kind, const Index& position);

[[noreturn]] void refuse_large_number();

}  // namespace detail

/// A position along one axis: a sum of constants, and of ids times or divided by constants.
class Index {
 public:
  template <std::integral Integer>
  Index(Integer constant) : constant_(static_cast<std::int64_t>(constant)) {
    if (static_cast<Integer>(constant_) != constant || (constant_ < 0 && std::is_unsigned_v<Integer>))
      detail::refuse_large_number();
  }
  Index(Id id) : terms_{{.id = id}} {}
  Index(std::int64_t constant, std::vector<detail::Term> terms)
      : constant_(constant), terms_(std::move(terms)) {}

  [[nodiscard]] std::int64_t constant() const { return constant_; }
  [[nodiscard]] const std::vector<detail::Term>& terms() const { return terms_; }

 private:
  std::int64_t constant_ = 0;
  std::vector<detail::Term> terms_;
};

Index operator+(const Index& a, const Index& b);
Index operator-(const Index& a, const Index& b);
/// One of the two must be a constant.
Index operator*(const Index& a, const Index& b);
/// By a constant above zero, rounding down.
Index operator/(const Index& a, const Index& b);

/// table[position], for ragged arrays. The table is also passed as an argument of its own.
template <detail::HostArray Array>
requires std::integral<detail::element_of<const Array>> Index entry(const Array& table,
                                                                    const Index& position) {
  return detail::table_entry(detail::storage_of(table), detail::kind_of<detail::element_of<const Array>>(),
                             position);
}
/// Likewise for a temporary, which it keeps.
template <detail::HostArray Array>
requires(!std::is_reference_v<Array> && std::integral<detail::element_of<Array>>) Index
    entry(Array&& table, const Index& position) {
  return detail::table_entry(detail::storage_of(std::forward<Array>(table)),
                             detail::kind_of<detail::element_of<Array>>(), position);
}

/// What a work-item touches along one axis: one position, a run of them, or all. It is clipped to the array.
struct Subscript {
  Subscript() = default;
  template <std::convertible_to<Index> Position>
  Subscript(const Position& position) : begin(position), end(*begin + 1) {}

  std::optional<Index> begin;  ///< The axis's start, if empty.
  std::optional<Index> end;    ///< Exclusive; the axis's end, if empty.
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
