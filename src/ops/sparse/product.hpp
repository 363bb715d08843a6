// A checked sparse matrix on an engine, with the plans of its latest products.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "exec/engine_state.hpp"
#include "exec/operation.hpp"
#include "ops/sparse/formats/converted_matrix.hpp"
#include "ops/tuning/tuning.hpp"
#include "plan/sparse/spec.hpp"

namespace clfit::ops {

/// It assumes that the matrix's arrays do not change. SparseMatrixState replaces it when they do.
class SparseProduct {
 public:
  /// If the matrix `is_kept`, as much of it as fits stays on the device between products.
  SparseProduct(const Engine& engine, const detail::CsrOperand& matrix, bool is_kept);

  /// The engine that it was given, without the leading devices that lack the matrix's precision.
  [[nodiscard]] const Engine& engine() const { return engine_; }
  [[nodiscard]] const detail::CsrOperand& matrix() const { return matrix_; }
  [[nodiscard]] bool is_kept() const { return is_kept_; }

  /// From now on, single vectors are multiplied by this conversion of the matrix on every device of the first
  /// one's kind, where it fits. Without a conversion, the CSR arrays are used again.
  void adopt(std::optional<ConvertedMatrix> converted);
  [[nodiscard]] std::shared_ptr<const ConvertedMatrix> conversion() const;

  // These do the work of exec::Operation's functions. `call` must outlive the planned job.
  void open(const Engine& device);
  exec::PlannedJob plan(const Engine& device, const detail::SparseCall& call, plan::SparseOperands operands,
                        const plan::Request& request);

 private:
  struct CachedPlan;

  /// A device's latest plans, which products of the same shape reuse. The device's mutex guards them.
  struct DevicePlans {
    const detail::DeviceState* device;
    std::shared_ptr<CachedPlan> whole;
    std::shared_ptr<CachedPlan> in_pieces;
  };

  Engine engine_;
  detail::CsrOperand matrix_;
  bool is_kept_;
  std::vector<DevicePlans> plans_;
  /// Guards the two members below it, which the threads of several devices read.
  mutable std::mutex mutex_;
  std::shared_ptr<const ConvertedMatrix> converted_;
  bool is_conversion_untested_ = false;
};

std::shared_ptr<SparseProduct> make_sparse_product(const Engine& engine, const detail::CsrOperand& matrix,
                                                   bool is_kept);

Report multiply_sparse(std::shared_ptr<SparseProduct> product, detail::SparseCall call);

/// If the caller's arrays were untyped, `arrays` has the values, the row offsets, the column indices, x and y
/// as they were given. The job is then described by these. If the matrix `may_change` and is not kept, each
/// run checks it again.
Job make_sparse_job(std::shared_ptr<detail::SparseMatrixState> matrix, detail::SparseCall call,
                    std::vector<ConstArrayView> arrays, bool may_change);

/// The result is empty where CSR is expected to be as fast. It depends on the matrix and the target alone.
std::optional<ConvertedMatrix> convert_if_worthwhile(const detail::CsrOperand& matrix, const Target& target,
                                                     const OptimizeOptions& options);

/// Does what SparseMatrix::optimize() promises, for a product whose first device is `target`.
Optimization optimize_product(const std::shared_ptr<SparseProduct>& product, const Target& target,
                              const OptimizeOptions& options);

}  // namespace clfit::ops
