// Runs sparse products, and makes them follow changes in the caller's matrix.
#pragma once

#include <memory>
#include <vector>

#include "ops/sparse/product.hpp"

namespace clfit::ops {

Report multiply_sparse(std::shared_ptr<SparseProduct> product, detail::SparseCall call);

/// If the caller's arrays were untyped, `arrays` has the values, the row offsets, the column indices, x and y
/// as they were given. The job is then described by these.
Job make_sparse_job(std::shared_ptr<detail::SparseMatrixState> matrix, detail::SparseCall call,
                    std::vector<ConstArrayView> arrays);

}  // namespace clfit::ops
