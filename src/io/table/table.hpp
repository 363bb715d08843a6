// Vectors and dense matrices as text or CSV.
#pragma once

#include <string>
#include <string_view>

#include "clfit/files.hpp"

namespace clfit::io {

/// Returns a row-major matrix of the values, without the header and the index column. The elements
/// have 64 bits, or are c128; each fits the kind in `options`. `name` is the file's, for refusals.
ConstArrayView parse_table(const std::string& name, std::string_view text, const ReadOptions& options);

}  // namespace clfit::io
