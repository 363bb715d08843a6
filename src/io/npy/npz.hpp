// Sparse matrices in .npz archives, as scipy.sparse.save_npz writes them.
#pragma once

#include "clfit/files.hpp"
#include "io/archive/zip.hpp"

namespace clfit::io {

/// Whether the archive holds the parts of a sparse matrix. Otherwise each member is an array of its own.
bool holds_sparse_matrix(const ZipArchive& archive);

/// A CSR matrix is validated and used as saved, and other formats are converted. A sparse vector is one row.
CsrArrays read_sparse_npz(const ZipArchive& archive);

/// Reads a sparse matrix or vector, and fills in its zeros.
ConstArrayView read_dense_npz(const ZipArchive& archive);

}  // namespace clfit::io
