#include "clfit/storage.hpp"

#include <fmt/format.h>

#include "core/error.hpp"

namespace clfit::detail {

Storage relocated(const Storage& storage, std::string_view name, bool may_resize) {
  if (storage.locate == nullptr) return storage;
  Storage current = storage.locate(storage.container);
  if (current.size_bytes != storage.size_bytes && !may_resize) {
    refuse(
        "shape-mismatch",
        fmt::format("{} had {} bytes when it was passed, but has {} now: it was resized or moved from.", name,
                    storage.size_bytes, current.size_bytes),
        "pass it again, or call refresh() on the Launch or SparseMatrix. To move a vector while clfit views "
        "its elements, pass a std::span of it.");
  }
  current.container = storage.container;
  current.locate = storage.locate;
  return current;
}

void refuse_gaps(std::size_t element_count) {
  refuse(
      "shape-mismatch",
      fmt::format("an array of {} elements is not contiguous: it has gaps or another order in memory, as a "
                  "block or a strided view of a matrix does.",
                  element_count),
      "copy it to an array of its own; or pass a std::span of all the memory that it reaches, with its "
      "stride as the leading dimension or as an argument.");
}

}  // namespace clfit::detail
