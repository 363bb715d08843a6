#include "clfit/detail/storage.hpp"

#include <fmt/format.h>

#include "base/error.hpp"

namespace clfit::detail {

void refuse_gaps(std::size_t element_count) {
  refuse(
      FindingId::shape_mismatch,
      fmt::format("an array of {} elements is not contiguous: it has gaps or another order in memory, as a "
                  "block or a strided view of a matrix does.",
                  element_count),
      "copy it to an array of its own; or pass a std::span of all the memory that it reaches, with its "
      "stride as the leading dimension or as an argument.");
}

}  // namespace clfit::detail
