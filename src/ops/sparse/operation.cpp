#include "ops/sparse/operation.hpp"

#include <fmt/format.h>

#include <atomic>
#include <utility>

#include "base/element_type.hpp"
#include "exec/executor.hpp"
#include "ops/able_device.hpp"
#include "ops/operand_checks.hpp"
#include "ops/sparse/formats/converted_kernel.hpp"
#include "ops/sparse/matrix.hpp"

namespace clfit::ops {
namespace {

plan::SparseOperands checked_operands(const SparseProduct& product, const detail::SparseCall& call) {
  const std::uint64_t value_bytes = scalar_bytes(product.matrix().value_kind);
  const plan::SparseOperands operands{call.x.shape.columns, checked_placement("x", call.x, value_bytes),
                                      checked_placement("y", call.y, value_bytes), call.beta != 0.0};
  check_product_operands(product.engine(), product.matrix(), call.x, call.y);
  return operands;
}

/// A product that runs once, straight after it is made, so that the matrix cannot change meanwhile.
class SparseOperation : public exec::Operation {
 public:
  SparseOperation(std::shared_ptr<SparseProduct> product, detail::SparseCall call)
      : product_(std::move(product)), call_(std::move(call)), operands_(checked_operands(*product_, call_)) {}

  [[nodiscard]] bool has_device_arrays() const { return operands_.x.on_device || operands_.y.on_device; }

  void open(const Engine& device) override { product(false)->open(device); }

  exec::PlannedJob plan(const Engine& device, const plan::Request& request) override {
    return product(request.pieces.empty())->plan(device, call_, operands_, request);
  }

  void describe(exec::JobDescription& description) const override {
    const std::shared_ptr<SparseProduct> current = product(true);
    description.add("the operation", "spmv");
    describe_arrays(description, current->matrix());
    if (call_.alpha != 1.0)
      description.add("alpha", fmt::format("{}{:+}i", call_.alpha.real(), call_.alpha.imag()));
    if (call_.beta != 0.0)
      description.add("beta", fmt::format("{}{:+}i", call_.beta.real(), call_.beta.imag()));
    if (const SparseFormat format = current->format(); format != SparseFormat::csr)
      description.add("the matrix's format", converted_kernel_name(format));
  }

 protected:
  /// The matrix to multiply by. Only with `may_read_arrays` can a subclass look for changes in it.
  [[nodiscard]] virtual std::shared_ptr<SparseProduct> product(bool /*may_read_arrays*/) const {
    return product_;
  }

  virtual void describe_arrays(exec::JobDescription& description, const detail::CsrOperand& matrix) const {
    description.add("the matrix's type", kind_name(matrix.value_kind));
    describe_matrix(description, matrix);
    describe_operand(description, "x", call_.x, scalar_bytes(matrix.value_kind), true);
    describe_operand(description, "y", call_.y, scalar_bytes(matrix.value_kind), operands_.reads_y);
  }

  std::shared_ptr<SparseProduct> product_;
  detail::SparseCall call_;
  plan::SparseOperands operands_;
};

/// A product that may run at any later time, and so follows the changes of its matrix.
class SparseJobOperation : public SparseOperation {
 public:
  SparseJobOperation(std::shared_ptr<detail::SparseMatrixState> matrix, detail::SparseCall call,
                     std::vector<ConstArrayView> arrays)
      : SparseOperation(matrix->current(), std::move(call)),
        matrix_(std::move(matrix)),
        arrays_(std::move(arrays)) {
    // An outdated product must not hold on to its memory.
    product_.reset();
  }

  void begin(const exec::JobContext& /*context*/) override {
    // The caller has no way to refresh a matrix that only this job holds.
    if (has_run_.exchange(true) && !matrix_->is_kept()) matrix_->refresh();
    matrix_->current();
  }

 private:
  [[nodiscard]] std::shared_ptr<SparseProduct> product(bool may_read_arrays) const override {
    return may_read_arrays ? matrix_->current() : matrix_->latest();
  }

  void describe_arrays(exec::JobDescription& description, const detail::CsrOperand& matrix) const override {
    if (arrays_.empty()) return SparseOperation::describe_arrays(description, matrix);
    description.add_array("the matrix's values", arrays_[0]);
    description.add_array("the matrix's row offsets", arrays_[1]);
    description.add_array("the matrix's column indices", arrays_[2]);
    description.add_array("x", arrays_[3]);
    describe_output(description, "y", arrays_[4], operands_.reads_y);
  }

  std::shared_ptr<detail::SparseMatrixState> matrix_;
  std::vector<ConstArrayView> arrays_;
  std::atomic<bool> has_run_ = false;
};

}  // namespace

Report multiply_sparse(std::shared_ptr<SparseProduct> product, detail::SparseCall call) {
  const Engine& engine = product->engine();
  const auto operation = std::make_shared<SparseOperation>(std::move(product), std::move(call));
  return exec::execute(able_engine(engine, operation, operation->has_device_arrays()), operation);
}

Job make_sparse_job(std::shared_ptr<detail::SparseMatrixState> matrix, detail::SparseCall call,
                    std::vector<ConstArrayView> arrays) {
  const Engine engine = matrix->latest()->engine();
  const auto operation =
      std::make_shared<SparseJobOperation>(std::move(matrix), std::move(call), std::move(arrays));
  return make_job(able_engine(engine, operation, operation->has_device_arrays()), operation);
}

}  // namespace clfit::ops
