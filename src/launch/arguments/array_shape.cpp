#include "launch/arguments/binder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/element_type.hpp"
#include "base/error.hpp"
#include "clfit/array_view.hpp"
#include "model/index.hpp"

namespace clfit::launch {
namespace {

using Shape = std::vector<std::uint64_t>;

/// Returns the dimension of a subscript such as y or y-2:y+3.
std::optional<std::size_t> plain_dimension(const Subscript& subscript) {
  for (std::size_t d = 0; d < 3; ++d) {
    if (subscript.begin && subscript.end && same_terms(*subscript.begin, Id{d}) &&
        same_terms(*subscript.end, Id{d}))
      return d;
  }
  return std::nullopt;
}

/// Chooses the axes of an array that was given no shape, or refuses if its window leaves them open.
Shape inferred_shape(const plan::KernelArray& array, std::uint64_t element_count, bool has_inner_axes,
                     const plan::LaunchSpec& spec, const std::string& what) {
  Shape of_range = shape_from_range(array.window, spec);
  if (!of_range.empty() && element_count_of(of_range) == element_count) return of_range;
  // In a range of rows and columns, a[y] on a much longer array means row y, and nothing tells a row's
  // length.
  const bool may_have_rows =
      of_range.size() > 1 && element_count / 2 >= of_range.front() && element_count_of(of_range) > 0;
  if (array.window.size() <= 1 ? !may_have_rows : has_inner_axes) return {element_count};
  refuse(FindingId::shape_mismatch,
         fmt::format(
             "{} has the window {}, but its {} elements are not the range's {}, so its axes are unknown.",
             what, describe_window(array.name, array.window), element_count,
             spec.global[0] * spec.global[1] * spec.global[2]),
         {"give them, outermost first, with {}.", {{Option::shape}}});
}

/// Checks an array of numbers for a vector parameter. `per_vector` of them make one of the kernel's elements.
void check_vector_axis(const plan::KernelArray& array, const Shape& shape, const ElementType& device_type,
                       std::uint64_t per_vector, bool is_shape_given, const std::string& what) {
  const std::uint64_t last_extent = shape.back();
  // Where a window counts along a longer axis, it could mean numbers or vectors.
  const bool is_counted =
      is_shape_given && array.window.size() >= shape.size() && !is_whole(std::span(array.window).last(1));
  if (last_extent == per_vector || (last_extent % per_vector == 0 && device_type.lanes != 3 && !is_counted))
    return;
  refuse(
      FindingId::shape_mismatch,
      fmt::format("{} points to {}, which takes {} bytes, so the array's last axis must have {} entries; its "
                  "shape is ({}).",
                  what, opencl_name(device_type), device_type.size_bytes, per_vector, fmt::join(shape, ", ")),
      device_type.lanes == 3
          ? "pad each vector to four numbers, or take plain numbers in the kernel and use vload3."
          : Fix("reshape it, as with {}.",
                {{Option::shape, fmt::format("{}=N,{}", array.name, per_vector)}}));
}

/// A column-major matrix has its columns as its first axis.
void check_matrix_axes(const Shape& shape, const detail::Storage& storage, const std::string& what) {
  if (!storage.matrix) return;
  const auto [rows, columns, is_column_major] = *storage.matrix;
  if (!is_column_major || rows == columns || shape != Shape{rows, columns}) return;
  refuse(
      FindingId::shape_mismatch,
      fmt::format("{0} is indexed as {1} rows of {2} elements, but is a column-major matrix, which lies in "
                  "memory as {2} columns of {1}.",
                  what, rows, columns),
      fmt::format("use a row-major matrix, or index it by columns with the shape ({}, {}).", columns, rows));
}

}  // namespace

Shape shape_from_range(std::span<const Subscript> window, const plan::LaunchSpec& spec) {
  if (is_whole(window)) return {};
  std::vector<std::size_t> unnamed;
  for (std::size_t d = 0; d < spec.dimensions; ++d) {
    if ((dimensions_used(window) >> d & 1U) == 0) unnamed.push_back(d);
  }
  Shape shape;
  while (shape.size() < window.size() || !unnamed.empty()) {
    std::optional<std::size_t> d;
    if (shape.size() < window.size() && !is_whole(window.subspan(shape.size(), 1))) {
      d = plain_dimension(window[shape.size()]);
    } else if (!unnamed.empty()) {
      d = unnamed.back();
      unnamed.pop_back();
    }
    if (!d) return {};
    shape.push_back(spec.offset.at(*d) + spec.global.at(*d));
  }
  return shape;
}

void check_element_count(std::uint64_t element_count, const Shape& shape, const std::string& what) {
  if (element_count_of(shape) == element_count) return;
  refuse(FindingId::shape_mismatch,
         fmt::format("{} has {} elements, but is given the shape ({}), which holds {}.", what, element_count,
                     fmt::join(shape, ", "), element_count_of(shape)),
         "correct the shape or the array.");
}

void set_shape(plan::KernelArray& array, const detail::ArgumentData& argument, const ElementType& device_type,
               const plan::LaunchSpec& spec, const std::string& what) {
  const std::uint64_t host_bytes = argument.type.size_bytes;
  const std::uint64_t innermost_count = argument.storage.front().size_bytes / host_bytes;
  array.shape = argument.untyped ? argument.untyped->shape : argument.shape;
  const bool is_shape_given = !array.shape.empty();
  // The shape of an array of arrays counts either the inner arrays, or else all their elements.
  Shape inner_axes = argument.element_shape;
  if (is_shape_given && element_count_of(array.shape) == innermost_count && element_count_of(inner_axes) > 1)
    inner_axes.clear();
  const std::uint64_t element_count = innermost_count / element_count_of(inner_axes);
  array.element_bytes = argument.type.kind == TypeKind::record && device_type.kind == TypeKind::record
                            ? device_type.size_bytes
                            : host_bytes;
  if (is_shape_given) check_element_count(element_count, array.shape, what);
  const std::uint64_t per_vector =
      is_number(device_type.kind) ? std::max<std::uint64_t>(device_type.size_bytes / host_bytes, 1) : 1;
  if (!inner_axes.empty()) {
    if (!is_shape_given) array.shape = inferred_shape(array, element_count, true, spec, what);
    array.shape.insert(array.shape.end(), inner_axes.begin(), inner_axes.end());
  }
  const bool has_shape = !array.shape.empty();
  if (per_vector > 1)
    check_vector_axis(array, has_shape ? array.shape : Shape{element_count}, device_type, per_vector,
                      has_shape, what);
  if (!has_shape) {
    array.element_bytes *= per_vector;
    array.shape = inferred_shape(array, element_count / per_vector, false, spec, what);
  }
  check_matrix_axes(array.shape, argument.storage.front(), what);
  if (array.window.size() > array.shape.size()) {
    refuse(FindingId::bad_window,
           fmt::format("the window {} has {} subscripts, but {} has the shape ({}).",
                       describe_window(array.name, array.window), array.window.size(), what,
                       fmt::join(array.shape, ", ")),
           "give at most one subscript for each axis, or reshape the array.");
  }
}

}  // namespace clfit::launch
