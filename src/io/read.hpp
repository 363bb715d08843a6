// Reading matrices and arrays. A format is recognised by its content, and any file may be compressed, in an
// archive or a pipe. docs/files.md says what is accepted.
#pragma once

#include <filesystem>

#include "io/array.hpp"
#include "io/read_options.hpp"

namespace clfit::io {

/// Reads Matrix Market, SciPy's .npz, or a table or 2-D .npy without its zeros.
///
/// Matrix Market has its symmetry expanded, duplicates summed in file order, explicit zeros kept and columns
/// sorted. NumPy's formats keep their value type, which may be an integer or bool. A CSR or BSR .npz is
/// validated but otherwise as saved, so its rows may be unsorted or hold duplicates.
CsrMatrix read_sparse(const std::filesystem::path& path, const ReadOptions& options = {});

/// Reads any of those formats, and .npy of any shape, which is mapped where byte order and alignment allow.
/// The array may come in Fortran order.
Array read_dense(const std::filesystem::path& path, const ReadOptions& options = {});

}  // namespace clfit::io
