// Vectors and dense matrices as text or CSV.
#pragma once

#include <string>
#include <string_view>

#include "io/array.hpp"
#include "io/read_options.hpp"

namespace clfit::io {

/// The values of a table without its header and index column, with two axes and in C order. The elements
/// have 64 bits, or are c128; each fits the kind in `options`. `name` is the file's, for refusals.
Array parse_table(const std::string& name, std::string_view text, const ReadOptions& options);

}  // namespace clfit::io
