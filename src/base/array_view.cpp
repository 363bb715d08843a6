#include "clfit/array_view.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/arithmetic.hpp"

namespace clfit {

std::size_t element_count_of(const std::vector<std::size_t>& shape) {
  std::size_t count = 1;
  for (const std::size_t extent : shape) count = saturating_multiply(count, extent);
  return count;
}

std::string format_shape(const std::vector<std::size_t>& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

}  // namespace clfit
