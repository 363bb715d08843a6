// Picks a sparse format from a matrix's structure.
#pragma once

#include <optional>

#include "ops/sparse/formats/converted_matrix.hpp"
#include "ops/tuning/tuning.hpp"

namespace clfit::ops {

/// The result is empty where CSR is expected to be as fast. It depends on the matrix and the target alone.
std::optional<ConvertedMatrix> convert_if_worthwhile(const detail::CsrOperand& matrix, const Target& target,
                                                     const OptimizeOptions& options);

}  // namespace clfit::ops
