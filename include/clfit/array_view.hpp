// Arrays whose element type is known only at run time, as those of files and other languages are.
#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "clfit/element_type.hpp"

namespace clfit {

/// The order of a dense array's elements: C's, in which the last axis is contiguous, or Fortran's.
enum class Layout { row_major, column_major };

/// The product of the extents, or SIZE_MAX if that overflows.
std::size_t element_count_of(const std::vector<std::size_t>& shape);

/// A shape as Python prints it: "()", "(3,)", "(2, 3)".
std::string format_shape(const std::vector<std::size_t>& shape);

/// A dense array without gaps, in host memory. Use it as ArrayView or ConstArrayView.
template <class Void>
struct BasicArrayView {
  Void* data = nullptr;
  ElementType type;
  std::vector<std::size_t> shape;  ///< The outermost axis comes first.
  Layout layout = Layout::row_major;
  /// Keeps `data` alive. If it is null, the caller's memory must outlive every job that uses the view.
  std::shared_ptr<const void> owner;

  [[nodiscard]] std::size_t element_count() const { return element_count_of(shape); }
  [[nodiscard]] std::size_t size_bytes() const { return element_count() * type.size_bytes; }

  template <std::same_as<const void> ConstVoid>
  requires(!std::same_as<Void, ConstVoid>) operator BasicArrayView<ConstVoid>() const {
    return {data, type, shape, layout, owner};
  }
};

using ArrayView = BasicArrayView<void>;
using ConstArrayView = BasicArrayView<const void>;

}  // namespace clfit
