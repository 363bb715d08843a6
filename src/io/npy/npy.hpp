// NumPy's .npy files.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "io/array.hpp"
#include "io/file/input.hpp"
#include "io/file/memory.hpp"

namespace clfit::io {

/// The array in `file`. It shares those bytes, unless their byte order or alignment forces a copy.
Array parse_npy(const Place& place, const Bytes& file);

/// Takes no more from a pipe or a gzipped file than its header declares.
Array read_npy(Input& input);

/// What comes before a new file's elements, a multiple of 128 bytes, and their size.
struct NpyLayout {
  std::string header;
  std::size_t data_bytes = 0;
};
/// Refuses a shape that no file can hold, and a name whose extension is another format's. A vector type
/// becomes a last axis, of 4 for three lanes.
NpyLayout npy_layout(const std::filesystem::path& path, const ElementType& type,
                     std::vector<std::size_t> shape, bool fortran_order = false);

}  // namespace clfit::io
