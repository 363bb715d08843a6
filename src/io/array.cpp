#include "io/array.hpp"

namespace clfit::io {

std::size_t Array::element_count() const { return element_count_of(shape); }

Array as_vector_if_possible(Array array) {
  if (array.may_be_vector) array.shape = {array.element_count()};
  return array;
}

}  // namespace clfit::io
