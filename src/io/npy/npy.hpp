// NumPy's .npy files.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "clfit/array_view.hpp"
#include "io/file/input.hpp"

namespace clfit::io {

/// The result shares the bytes of `file`, unless their byte order or alignment forces a copy.
ConstArrayView parse_npy(const Place& place, const Bytes& file);

/// Reads no more from a pipe or a gzipped file than its header declares.
ConstArrayView read_npy(Input& input);

/// A new file's header, which is a multiple of 128 bytes, and the size of the data that follows it.
struct NpyLayout {
  std::string header;
  std::size_t data_bytes = 0;
};
/// Refuses a type or shape that .npy cannot hold, and a name whose extension is another format's. A vector
/// type becomes a last axis, of 4 for three lanes.
NpyLayout npy_layout(const std::filesystem::path& path, const ElementType& type,
                     std::vector<std::size_t> shape, bool fortran_order = false);

}  // namespace clfit::io
