#include "clfit/array_view.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "clfit/detail/storage.hpp"

namespace clfit {

std::size_t element_count_of(const std::vector<std::size_t>& shape) {
  std::size_t count = 1;
  for (const std::size_t extent : shape) count = saturating_multiply(count, extent);
  return count;
}

std::string format_shape(const std::vector<std::size_t>& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

void detail::refuse_gaps(std::size_t element_count) {
  refuse(
      FindingId::shape_mismatch,
      fmt::format("an array of {} elements is not contiguous: it has gaps or another order in memory, as a "
                  "block or a strided view of a matrix does.",
                  element_count),
      "copy it to an array of its own; or pass a std::span of all the memory that it reaches, with its "
      "stride as the leading dimension or as an argument.");
}

}  // namespace clfit
