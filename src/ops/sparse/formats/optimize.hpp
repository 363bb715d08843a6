// Converts a matrix, and measures what that gains.
#pragma once

#include <memory>

#include "ops/sparse/product.hpp"
#include "ops/tuning/tuning.hpp"

namespace clfit::ops {

/// Does what SparseMatrix::optimize() promises, for a product whose first device is `target`.
Optimization optimize_product(const std::shared_ptr<SparseProduct>& product, const Target& target,
                              const OptimizeOptions& options);

}  // namespace clfit::ops
