// Arrays in host memory, as files give them.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "clfit/array_view.hpp"

namespace clfit::io {

/// A dense array in this machine's byte order, aligned for its type. Copies share the data.
struct Array {
  ElementType type;
  std::vector<std::size_t> shape;
  bool fortran_order = false;
  const std::byte* data = nullptr;
  std::shared_ptr<const void> owner;  ///< Keeps `data` alive: a mapping or an allocation.
  /// It is a table of one row or one column, which is also how text holds a vector.
  bool may_be_vector = false;

  [[nodiscard]] std::size_t element_count() const;
  [[nodiscard]] std::size_t size_bytes() const { return element_count() * type.size_bytes; }

  /// The elements in storage order. `Element` must be the C++ form of `type`.
  template <class Element>
  [[nodiscard]] std::span<const Element> elements() const {
    return {reinterpret_cast<const Element*>(data), element_count()};
  }
};

/// The array with one axis if it may be a vector, and else as it is.
Array as_vector_if_possible(Array array);

/// A CSR matrix. Offsets and columns are each i32 or i64, and count from zero.
struct CsrMatrix {
  std::size_t rows = 0;
  std::size_t columns = 0;
  Array row_offsets;
  Array column_indices;
  Array values;
};

}  // namespace clfit::io
