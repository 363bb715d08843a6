// The header of a .npy file, read and written.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "clfit/array_view.hpp"
#include "io/file/error.hpp"

namespace clfit::io {

inline constexpr std::string_view npy_magic = "\x93NUMPY";
inline constexpr std::size_t longest_npy_header_bytes = 1_MiB;

/// An element type as a file stores it.
struct StoredType {
  ElementType type;
  std::size_t alignment_bytes = 1;
  bool is_swapped = false;         ///< It, or one of its fields, is not in this machine's byte order.
  std::vector<StoredType> fields;  ///< One for each of type.fields.
};

struct NpyHeader {
  StoredType stored;
  std::vector<std::size_t> shape;
  Layout layout = Layout::row_major;
  std::size_t size_bytes = 0;  ///< Where the data starts.
};

/// Refuses elements that kernels cannot use, such as objects and strings.
NpyHeader parse_npy_header(const Place& place, std::string_view file);

/// Returns where the data starts, whatever the type of the elements is.
std::size_t npy_header_bytes(const Place& place, std::string_view file);

/// Returns the header, padded to a multiple of 128 bytes. A vector type becomes a last axis.
std::string format_npy_header(const Place& place, const ElementType& type, std::vector<std::size_t> shape,
                              bool fortran_order);

}  // namespace clfit::io
