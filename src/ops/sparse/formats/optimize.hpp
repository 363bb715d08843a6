// Picks a format from a matrix's structure, converts the matrix, and measures what that gains.
#pragma once

#include <memory>
#include <optional>

#include "ops/sparse/product.hpp"
#include "ops/tuning/tuning.hpp"

namespace clfit::ops {

/// The result is empty where CSR is expected to be as fast. It depends on the matrix and the target alone.
std::optional<ConvertedMatrix> convert_if_worthwhile(const detail::CsrOperand& matrix, const Target& target,
                                                     const OptimizeOptions& options);

/// Does what SparseMatrix::optimize() promises, for a product whose first device is `target`.
Optimization optimize_product(const std::shared_ptr<SparseProduct>& product, const Target& target,
                              const OptimizeOptions& options);

}  // namespace clfit::ops
