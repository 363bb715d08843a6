// Private. Checks that an array is contiguous, and records where its bytes are and what keeps them alive.
#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>

#include "clfit/array_concepts.hpp"

namespace clfit::detail {

/// An element that holds its data itself, as a vector, a string, a span or a pointer does not.
template <class Element>
concept SelfContained = std::is_trivially_destructible_v<Element> && !std::is_polymorphic_v<Element> &&
                        !std::is_pointer_v<std::remove_all_extents_t<Element>> &&
                        !std::ranges::borrowed_range<std::remove_cv_t<Element>>;

template <class Reference, class Array>
concept RefersToElementOf = std::is_lvalue_reference_v<Reference> &&
    std::same_as<std::remove_cvref_t<Reference>, std::remove_cv_t<element_of<Array>>>;

/// An array can show where its elements are by strides, as Eigen's do, by iterators or by subscripts.
template <class Array>
concept HasStrides = requires(Array& array) {
  array.rows() * array.rowStride() + array.cols() * array.colStride();
};
template <class Array>
concept HasIterators = std::ranges::random_access_range<Array&> &&
    RefersToElementOf<std::ranges::range_reference_t<Array&>, Array>;
template <class Array>
concept HasSubscripts = requires(Array& array) {
  { array[std::size(array)] } -> RefersToElementOf<Array>;
};
template <class Array>
concept ShowsItsElements = HasStrides<Array> || HasIterators<Array> || HasSubscripts<Array>;

/// The sides of an array that is a matrix of several rows and several columns.
struct MatrixSides {
  std::size_t rows = 0;
  std::size_t columns = 0;
  bool is_column_major = false;

  bool operator==(const MatrixSides&) const = default;
};

/// Where an array's bytes are: in host memory, or else in a buffer on the device.
struct Storage {
  std::byte* host = nullptr;
  cl_mem device = nullptr;
  std::size_t size_bytes = 0;
  std::optional<MatrixSides> matrix;
  /// Keeps a device array or a temporary alive.
  std::shared_ptr<const void> owner;
};

[[noreturn]] void refuse_gaps(std::size_t element_count);

/// Refuses an array whose elements are not the size() adjacent ones from data() on.
template <class Array>
std::optional<MatrixSides> check_contiguous(Array& array) {
  const auto size = std::size(array);
  bool is_contiguous = true;
  std::optional<MatrixSides> matrix;
  if constexpr (HasStrides<Array>) {
    const auto is_packed = [](auto inner, auto inner_stride, auto outer, auto outer_stride) {
      return (inner <= 1 || inner_stride == 1) && (outer <= 1 || outer_stride == inner);
    };
    const bool by_rows = is_packed(array.cols(), array.colStride(), array.rows(), array.rowStride());
    is_contiguous = by_rows || is_packed(array.rows(), array.rowStride(), array.cols(), array.colStride());
    if (array.rows() > 1 && array.cols() > 1)
      matrix = {static_cast<std::size_t>(array.rows()), static_cast<std::size_t>(array.cols()), !by_rows};
  } else {
    if constexpr (HasIterators<Array>) is_contiguous = std::cmp_equal(std::ranges::distance(array), size);
    // Strides, padded rows and transposes all displace the last element, or one of those on the way to the
    // first.
    for (auto count = size; count > 0 && is_contiguous; count /= 2) {
      const auto* expected = std::data(array) + (count - 1);
      if constexpr (HasIterators<Array>) {
        const auto position = static_cast<std::ranges::range_difference_t<Array&>>(count - 1);
        is_contiguous &= std::addressof(std::ranges::begin(array)[position]) == expected;
      }
      if constexpr (HasSubscripts<Array>) is_contiguous &= std::addressof(array[count - 1]) == expected;
    }
  }
  if (!is_contiguous && size > 0) refuse_gaps(static_cast<std::size_t>(size));
  return matrix;
}

template <class Array>
Storage host_storage_of(Array& array) {
  static_assert(ShowsItsElements<Array>,
                "data() and size() do not show that this array is contiguous; if it is, pass "
                "std::span(array.data(), array.size())");
  return {static_cast<std::byte*>(const_cast<void*>(static_cast<const void*>(std::data(array)))), nullptr,
          static_cast<std::size_t>(std::size(array)) * sizeof(element_of<Array>), check_contiguous(array)};
}

/// The storage of a named host array is the caller's. A temporary is moved into the result, and a DeviceArray
/// is shared with it.
template <class Given>
Storage storage_of(Given&& array) {
  using Array = std::remove_reference_t<Given>;
  using Element = element_of<Array>;
  static_assert(SelfContained<Element>,
                "an array's elements must hold their data themselves: flatten an array of vectors, strings, "
                "spans or pointers, or pass it as clfit::Strips");
  static_assert(
      std::is_lvalue_reference_v<Given> ||
          !std::is_same_v<std::remove_cv_t<Array>, std::initializer_list<std::remove_cv_t<Element>>>,
      "the elements of a temporary initializer_list end with its statement: pass a std::vector");
  Storage storage;
  if constexpr (ResidentArray<Array>) {
    storage = {nullptr, array.handle(), array.size() * sizeof(Element)};
    storage.owner = std::make_shared<DeviceArray<Element>>(array);
  } else if constexpr (!std::ranges::borrowed_range<Given> && !std::is_lvalue_reference_v<Given>) {
    const auto kept = std::make_shared<std::remove_cv_t<Array>>(std::forward<Given>(array));
    storage = host_storage_of<Array>(*kept);
    storage.owner = kept;
  } else {
    storage = host_storage_of(array);
  }
  return storage;
}

}  // namespace clfit::detail
