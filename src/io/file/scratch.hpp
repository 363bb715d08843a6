// Memory for whole arrays that cannot be mapped from the file that they come from.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "clfit/array_view.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/error.hpp"
#include "io/file/memory.hpp"

namespace clfit::io {

/// Zeroed, page-aligned memory that may be larger than RAM. Beyond a few MiB it is a mapping of a nameless
/// file in the first of $TMPDIR (or /tmp) and /var/tmp that is on a disk and has space. The space is
/// reserved, so writing to the memory cannot fail. If neither folder will do, it is ordinary memory.
class Scratch {
 public:
  /// `what` names the contents in the refusal that comes if they fit nowhere, as in "its copy as f32".
  Scratch(Place place, std::string what, std::size_t size_bytes = 0);

  /// Grows to at least `size_bytes`, with some to spare. The contents may move.
  void reserve(std::size_t size_bytes);

  [[nodiscard]] std::size_t size_bytes() const { return size_bytes_; }
  template <class Element>
  [[nodiscard]] Element* as() const {
    return static_cast<Element*>(mapping_ ? mapping_.get() : pages_.as<void>());
  }

  /// Both give the memory to their result, and release the part that it does not need.
  Bytes into_bytes(std::size_t size_bytes) &&;
  ConstArrayView into_array(ElementType type, std::vector<std::size_t> shape,
                            Layout layout = Layout::row_major) &&;

 private:
  void grow(std::size_t size_bytes);
  bool grow_on_disk(std::size_t size_bytes);
  void grow_in_memory(std::size_t size_bytes);

  Place place_;
  std::string what_;
  std::size_t size_bytes_ = 0;
  Pages pages_;  ///< Holds the contents while `mapping_` is null.
  Descriptor file_;
  std::shared_ptr<void> mapping_;
};

/// A Scratch of a fixed size, which lasts as long as the pointer. `name` is the file that it stands in for.
std::shared_ptr<void> map_scratch(const std::string& name, std::size_t size_bytes);

}  // namespace clfit::io
