// The host memory that holds what files contain.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "clfit/array_view.hpp"
#include "io/file/error.hpp"

namespace clfit::io {

/// Read-only bytes and what keeps them alive.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

/// The deleter of a mapping. Even an empty one has an address, and so a page.
struct Unmap {
  std::size_t size_bytes = 0;
  void operator()(void* start) const;
};

/// Zeroed memory straight from the system. Unlike the heap's, it costs nothing until touched, grows without
/// a copy, and is given back at once. Throws std::bad_alloc.
class Pages {
 public:
  Pages() = default;
  explicit Pages(std::size_t size_bytes) { resize(size_bytes); }

  /// Keeps the contents, but may move them.
  void resize(std::size_t size_bytes);

  /// Faults in a range that is about to be written. One call costs less than a fault for each page.
  void prefault(std::size_t offset_bytes, std::size_t size_bytes) const;

  [[nodiscard]] std::size_t size_bytes() const { return start_ ? start_.get_deleter().size_bytes : 0; }
  template <class Element>
  [[nodiscard]] Element* as() const {
    return static_cast<Element*>(start_.get());
  }

  /// Both give the memory to their result, and release the part that it does not need.
  Bytes into_bytes(std::size_t size_bytes) &&;
  ConstArrayView into_array(ElementType type, std::vector<std::size_t> shape) &&;

 private:
  std::unique_ptr<void, Unmap> start_;
};

/// Maps the start of an open file, shared with it. Returns null and sets errno on failure.
std::shared_ptr<void> map_file(int descriptor, std::size_t size_bytes, bool writable);

/// The memory and swap that the machine, control groups and `ulimit` allowed this process at the first call.
std::uint64_t host_memory_bytes();

/// The fix for a matrix or an array that has to be in memory and does not fit.
inline constexpr std::string_view not_in_memory_fix =
    "check the size. A dense .npy file and a sparse .npz file in CSR format need not fit in memory: save the "
    "data with np.save, or with scipy.sparse.save_npz(name, matrix.tocsr()), on a machine that can hold it.";

/// Refuses `what` if it needs more than host_memory_bytes().
void require_memory(const Place& place, std::string_view what, std::uint64_t size_bytes);

}  // namespace clfit::io
