// A sparse matrix bound to an engine: checks, plans and runs its products.
#pragma once

#include <complex>
#include <memory>
#include <vector>

#include "clfit/sparse.hpp"
#include "ops/sparse/formats/converted_product.hpp"
#include "ops/sparse/kernels.hpp"
#include "ops/tuning/tuning.hpp"
#include "plan/sparse/plan.hpp"

namespace clfit::detail {

/// Lives in a shared_ptr. It takes the matrix's arrays to stay as they are.
class SparseProduct : public std::enable_shared_from_this<SparseProduct> {
 public:
  /// With `repeated`, as much of the matrix as fits stays on the device between products.
  SparseProduct(const Engine& engine, const CsrOperand& matrix, bool repeated);

  [[nodiscard]] const CsrOperand& matrix() const { return matrix_; }

  /// The plan that multiply() would run. Of the operands' memory it needs only the sizes.
  [[nodiscard]] plan::Plan plan_for(const DenseOperand& x, const DenseOperand& y, bool reads_y) const;
  Report multiply(const DenseOperand& x, const DenseOperand& y, const Scaling<std::complex<double>>& scaling);

  Job job(const DenseOperand& x, const DenseOperand& y);

  Optimization optimize(const OptimizeOptions& options);
  /// Converts as optimize() does, but measures nothing.
  void convert(const OptimizeOptions& options);
  /// Multiplies single vectors by `matrix`, a conversion of this one, from now on; without one, by the CSR
  /// arrays.
  void adopt(std::optional<ops::ConvertedMatrix> matrix);

 private:
  struct Prepared;
  class Call;

  /// A device's last plans, for the whole job and for pieces. Products of the same shape reuse them.
  struct Plans {
    std::shared_ptr<Prepared> whole;
    std::shared_ptr<Prepared> in_pieces;
  };

  /// The caller holds the device's mutex for these.
  [[nodiscard]] std::pair<plan::SparseSpec, ops::SparseKernelShape> describe(const Engine& device,
                                                                             const DenseOperand& x,
                                                                             const DenseOperand& y,
                                                                             bool reads_y) const;
  std::shared_ptr<Prepared> prepare(const Engine& device, const DenseOperand& x, const DenseOperand& y,
                                    bool reads_y, const plan::Request& request);
  /// These two take the mutex themselves. The second returns false if the device cannot build the format's
  /// kernel.
  [[nodiscard]] ops::Target target() const;
  bool try_to_adopt(ops::ConvertedMatrix matrix);
  /// Checks the operands, for either format. Empty if the CSR arrays must serve.
  std::optional<Report> multiply_converted(const DenseOperand& x, const DenseOperand& y,
                                           const Scaling<std::complex<double>>& scaling);

  Engine engine_;
  CsrOperand matrix_;
  bool repeated_;
  /// By seat, each guarded by its device's mutex.
  std::vector<Plans> plans_;
  std::unique_ptr<ops::ConvertedProduct> converted_;
};

}  // namespace clfit::detail
