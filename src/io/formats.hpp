// The readers between which read.cpp chooses, apart from that of .npy.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "clfit/files.hpp"
#include "io/archive/zip.hpp"
#include "io/file/input.hpp"
#include "io/text/number_text.hpp"

namespace clfit::io {

/// Reads a file that is inside another. The Input is valid only during the call.
using InnerReader = std::function<void(Input&)>;

/// If `input` is compressed by gzip, bzip2, xz or zstd, gives `read` its contents and returns true.
bool read_if_compressed(Input& input, const InnerReader& read);

/// Both give `read` the archive's main file. That is NAME/NAME.mtx, as in the SuiteSparse collection; or else
/// the only file with the extension of an array format; or else the only file. Refuses an archive without a
/// main file, and lists the candidates. A tar archive is read once, from start to end.
void read_main_file_of_tar(Input& input, const InnerReader& read);
void read_main_file_of_zip(const ZipArchive& archive, const InnerReader& read);

/// Reads Matrix Market. The values have 64 bits, or are c128. Each fits `type`, before duplicates are summed.
/// A vector is one column.
CsrArrays read_sparse_market(Input& input, const NumberType& type);

/// An array file stays column-major, and a coordinate file becomes row-major. A vector has one axis.
ConstArrayView read_dense_market(Input& input, const NumberType& type);

/// Reads text or CSV as a row-major matrix, without the header and the index column. The elements
/// have 64 bits, or are c128; each fits the kind in `options`. `name` is the file's, for refusals.
ConstArrayView parse_table(const std::string& name, std::string_view text, const ReadOptions& options);

/// Whether the archive holds the parts of a sparse matrix, as scipy.sparse.save_npz writes them.
bool holds_sparse_matrix(const ZipArchive& archive);

/// A CSR matrix is validated and used as saved, and other formats are converted. A sparse vector is one row.
CsrArrays read_sparse_npz(const ZipArchive& archive);

/// Reads a sparse matrix or vector, and fills in its zeros.
ConstArrayView read_dense_npz(const ZipArchive& archive);

}  // namespace clfit::io
