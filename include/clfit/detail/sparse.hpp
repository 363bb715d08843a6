// Private. The untyped functions behind the templates of clfit/sparse.hpp.
#pragma once

#include <complex>
#include <cstddef>
#include <memory>

#include "clfit/engine.hpp"
#include "clfit/job.hpp"
#include "clfit/views.hpp"

namespace clfit {

struct OptimizeOptions;
struct Optimization;

namespace detail {

struct CsrOperand {
  std::size_t rows = 0;
  std::size_t columns = 0;
  IndexView row_offsets;
  IndexView column_indices;
  const std::byte* values = nullptr;
  std::size_t value_count = 0;
  TypeKind value_kind = TypeKind::f64;
  /// Keeps `values` alive, if they were a temporary.
  std::shared_ptr<const void> values_owner;
};

/// Everything in y = alpha A x + beta y except the matrix.
struct SparseCall {
  DenseOperand x;
  DenseOperand y;
  std::complex<double> alpha = 1;
  std::complex<double> beta = 0;
};

Report multiply_once(const Engine& engine, const CsrOperand& matrix, SparseCall call);

class SparseMatrixState;
/// If the matrix `is_kept`, as much of it as fits stays on the device between products.
std::shared_ptr<SparseMatrixState> make_sparse_matrix(const Engine& engine, const CsrOperand& matrix,
                                                      bool is_kept);
Report multiply(SparseMatrixState& matrix, SparseCall call);
Job make_sparse_job(std::shared_ptr<SparseMatrixState> matrix, SparseCall call);
void refresh(SparseMatrixState& matrix);
Optimization optimize(SparseMatrixState& matrix, const OptimizeOptions& options);

}  // namespace detail
}  // namespace clfit
