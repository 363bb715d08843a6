// Sparse matrices in .npz archives, as scipy.sparse.save_npz writes them.
#pragma once

#include "io/archive/zip.hpp"
#include "io/array.hpp"

namespace clfit::io {

/// Whether the archive holds the parts of a sparse matrix. Otherwise each member is an array of its own.
bool holds_sparse_matrix(const ZipArchive& archive);

/// A CSR matrix as it is, validated, or one of another format converted. A sparse vector is one row.
CsrMatrix read_sparse_npz(const ZipArchive& archive);

/// A sparse matrix or vector with its zeros filled in.
Array read_dense_npz(const ZipArchive& archive);

}  // namespace clfit::io
