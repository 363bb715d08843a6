#include "io/array.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/arithmetic.hpp"

namespace clfit::io {

std::size_t Array::element_count() const { return element_count_of(shape); }

Array as_vector_if_possible(Array array) {
  if (array.may_be_vector) array.shape = {array.element_count()};
  return array;
}

std::size_t element_count_of(const std::vector<std::size_t>& shape) {
  std::size_t count = 1;
  for (const std::size_t extent : shape) count = saturating_multiply(count, extent);
  return count;
}

std::string format_shape(const std::vector<std::size_t>& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

}  // namespace clfit::io
