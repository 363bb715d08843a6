// Views of arrays. A named host array must outlive its view; a temporary and a DeviceArray are kept by it.
#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <type_traits>
#include <utility>

#include "clfit/array_view.hpp"
#include "clfit/detail/internals.hpp"
#include "clfit/detail/reflection.hpp"
#include "clfit/detail/storage.hpp"
#include "clfit/element_type.hpp"

namespace clfit {

struct DenseShape {
  std::size_t rows = 0;
  std::size_t columns = 1;
  Layout layout = Layout::row_major;
  /// Elements from one row to the next (one column, if column-major). Zero means no gap.
  std::size_t leading_dimension = 0;
};

namespace detail {
struct DenseOperand {
  Storage storage;
  DenseShape shape;
};
struct IndexOperand {
  Storage storage;
  TypeKind kind = TypeKind::i32;
};
}  // namespace detail

/// Offsets or indices in host memory: 32- or 64-bit integers, signed or not.
class IndexView {
 public:
  IndexView() = default;

  template <class Index>
  requires(std::is_integral_v<Index> && (sizeof(Index) == 4 || sizeof(Index) == 8))
      IndexView(const Index* data, std::size_t size)
      : state_{detail::storage_of(std::span(data, size)), detail::kind_of<Index>()} {}

  template <HostArray Array>
  IndexView(const Array& array) : state_{detail::storage_of(array), kind_in<Array>()} {}

  /// The view takes over a temporary array, and keeps it alive.
  template <HostArray Array>
  requires(!std::is_reference_v<Array>)
      // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the concept rules out a view.
      IndexView(Array&& array)
      : state_{detail::storage_of(std::forward<Array>(array)), kind_in<Array>()} {}

  [[nodiscard]] const void* bytes() const { return state_.storage.host; }
  [[nodiscard]] std::size_t size() const {
    return state_.storage.size_bytes / (kind() == TypeKind::i32 || kind() == TypeKind::u32 ? 4 : 8);
  }
  [[nodiscard]] TypeKind kind() const { return state_.kind; }

  /// Calls `visitor` with a pointer of the indices' own type.
  template <class Visitor>
  decltype(auto) visit(Visitor&& visitor) const {
    if (kind() == TypeKind::i32) return visitor(static_cast<const std::int32_t*>(bytes()));
    if (kind() == TypeKind::u32) return visitor(static_cast<const std::uint32_t*>(bytes()));
    if (kind() == TypeKind::i64) return visitor(static_cast<const std::int64_t*>(bytes()));
    return visitor(static_cast<const std::uint64_t*>(bytes()));
  }

  [[nodiscard]] std::int64_t operator[](std::size_t position) const {
    return visit([position](const auto* indices) { return static_cast<std::int64_t>(indices[position]); });
  }

 private:
  friend detail::Internals;

  template <class Array>
  static constexpr TypeKind kind_in() {
    using Index = element_of<const Array>;
    static_assert(std::is_integral_v<Index> && (sizeof(Index) == 4 || sizeof(Index) == 8),
                  "offsets and indices are integers of 32 or 64 bits");
    return detail::kind_of<Index>();
  }

  detail::IndexOperand state_;
};

/// A vector or a dense matrix, in host memory or in a DeviceArray. Element is const for an input.
template <class Element>
class DenseView {
 public:
  /// The whole array as one column.
  template <ArrayOf<Element> Array>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the concept rules out a view.
  DenseView(Array&& array)
      : DenseView(std::forward<Array>(array), {.rows = static_cast<std::size_t>(std::size(array))}) {}

  template <ArrayOf<Element> Array>
  DenseView(Array&& array, const DenseShape& shape)
      : state_{detail::storage_of(std::forward<Array>(array)), shape} {}

  template <class Writable>
  requires std::is_same_v<const Writable, Element> DenseView(const DenseView<Writable>& other)
      : state_(detail::Internals::state_of(other)) {}

 private:
  friend detail::Internals;

  detail::DenseOperand state_;
};

template <class Array>
DenseView(Array&&, const DenseShape&) -> DenseView<element_of<Array>>;

}  // namespace clfit
