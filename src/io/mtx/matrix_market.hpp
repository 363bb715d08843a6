// Reads a Matrix Market file as a sparse matrix or as a dense array.
#pragma once

#include "io/array.hpp"
#include "io/file/input.hpp"
#include "io/text/number_text.hpp"

namespace clfit::io {

/// The values have 64 bits, or are c128. Each fits `type`, before duplicates are summed. A vector is one
/// column.
CsrMatrix read_sparse_market(Input& input, const NumberType& type);

/// An array file stays in its Fortran order; a coordinate file comes in C order. A vector has one axis.
Array read_dense_market(Input& input, const NumberType& type);

}  // namespace clfit::io
