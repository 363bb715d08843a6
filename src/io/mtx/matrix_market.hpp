// Reads a Matrix Market file as a sparse matrix or as a dense array.
#pragma once

#include "clfit/files.hpp"
#include "io/file/input.hpp"
#include "io/text/number_text.hpp"

namespace clfit::io {

/// The values have 64 bits, or are c128. Each fits `type`, before duplicates are summed. A vector is one
/// column.
CsrArrays read_sparse_market(Input& input, const NumberType& type);

/// An array file stays column-major, and a coordinate file becomes row-major. A vector has one axis.
ConstArrayView read_dense_market(Input& input, const NumberType& type);

}  // namespace clfit::io
