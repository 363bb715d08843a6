#include "ops/sparse/product.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "base/element_type.hpp"
#include "device/runtime_use.hpp"
#include "exec/executor.hpp"
#include "ops/able_device.hpp"
#include "ops/operand_checks.hpp"
#include "ops/sparse/kernels.hpp"

namespace clfit::detail {

/// Notices that an array has changed, in a time that does not grow with it. It is a copy of short runs from
/// all over an array, or of the whole array if it is small.
class ArraySample {
 public:
  explicit ArraySample(std::span<const std::byte> array) : array_(array) {
    if (is_complete()) copy_.assign(array.begin(), array.end());
    for (std::size_t run = 0; run < run_count && !is_complete(); ++run)
      copy_.insert(copy_.end(), run_at(run), run_at(run) + run_bytes);
  }

  [[nodiscard]] bool matches() const {
    if (is_complete()) return array_.empty() || std::memcmp(array_.data(), copy_.data(), array_.size()) == 0;
    for (std::size_t run = 0; run < run_count; ++run) {
      if (std::memcmp(run_at(run), &copy_[run * run_bytes], run_bytes) != 0) return false;
    }
    return true;
  }

 private:
  static constexpr std::size_t run_count = 256;
  static constexpr std::size_t run_bytes = 64;

  /// Reading four times the sample's size contiguously takes no longer than reading the scattered runs.
  [[nodiscard]] bool is_complete() const { return array_.size() <= 4 * run_count * run_bytes; }

  /// The first and the last run are the array's ends. The others lie at uneven places in equal parts of it,
  /// so that they do not all miss a change that repeats evenly, such as that of a diagonal.
  [[nodiscard]] const std::byte* run_at(std::size_t run) const {
    if (run == run_count - 1) return array_.data() + array_.size() - run_bytes;
    const std::size_t part_bytes = array_.size() / run_count;
    constexpr std::size_t golden_ratio_in_256ths = 159;
    return array_.data() + run * part_bytes +
           (part_bytes - run_bytes) * (run * golden_ratio_in_256ths % 256) / 256;
  }

  std::span<const std::byte> array_;
  std::vector<std::byte> copy_;
};

/// What the copies of a SparseMatrix share: a product, which is replaced when the caller's arrays change.
/// Only optimize() waits for a device, so the other functions may be called with a device's mutex held.
class SparseMatrixState {
 public:
  explicit SparseMatrixState(std::shared_ptr<ops::SparseProduct> product) : product_(std::move(product)) {
    take_samples();
  }

  /// The product as it was last made. It does not read the caller's arrays.
  std::shared_ptr<ops::SparseProduct> latest() {
    const std::unique_lock lock = locked();
    return product_;
  }

  /// The same, or a new product if a sample of the arrays shows that they have changed.
  std::shared_ptr<ops::SparseProduct> current() {
    const std::unique_lock lock = locked();
    if (samples_.empty() || !std::ranges::all_of(samples_, &ArraySample::matches)) replace_product();
    return product_;
  }

  void refresh() {
    const std::unique_lock lock = locked();
    replace_product();
  }

  Optimization optimize(const OptimizeOptions& options) {
    const std::shared_ptr<ops::SparseProduct> product = current();
    const ops::Target target = ops::target_of(product->engine());
    const Optimization result = ops::optimize_product(product, target, options);
    const std::unique_lock lock = locked();
    conversion_ =
        result.format == SparseFormat::csr ? std::nullopt : std::optional(std::pair{target, options});
    return result;
  }

 private:
  std::unique_lock<std::mutex> locked() {
    // In a forked child, the mutex may be held by a thread that is not there.
    device::check_not_forked();
    return std::unique_lock(mutex_);
  }

  void take_samples() {
    const CsrOperand& matrix = product_->matrix();
    for (const IndexView* indices : {&matrix.row_offsets, &matrix.column_indices}) {
      const Storage& storage = Internals::state_of(*indices).storage;
      samples_.emplace_back(std::span(storage.host, storage.size_bytes));
    }
    samples_.emplace_back(std::span(matrix.values, matrix.value_count * scalar_bytes(matrix.value_kind)));
  }

  void replace_product() {
    // If the new arrays are refused, no later product may go on with the old plans.
    samples_.clear();
    // The old conversion's memory is freed here, before the new one takes as much.
    product_ = ops::make_sparse_product(product_->engine(), product_->matrix(), product_->is_kept());
    take_samples();
    if (conversion_)
      product_->adopt(
          ops::convert_if_worthwhile(product_->matrix(), conversion_->first, conversion_->second));
  }

  /// Guards the members below it.
  std::mutex mutex_;
  std::shared_ptr<ops::SparseProduct> product_;
  /// It is empty while the product is out of date.
  std::vector<ArraySample> samples_;
  /// What is needed to convert the matrix again. It is set if optimize() chose another format than CSR.
  std::optional<std::pair<ops::Target, OptimizeOptions>> conversion_;
};

std::shared_ptr<SparseMatrixState> make_sparse_matrix(const Engine& engine, const CsrOperand& matrix,
                                                      bool is_kept) {
  return std::make_shared<SparseMatrixState>(ops::make_sparse_product(engine, matrix, is_kept));
}

Report multiply(SparseMatrixState& matrix, SparseCall call) {
  return ops::multiply_sparse(matrix.current(), std::move(call));
}

void refresh(SparseMatrixState& matrix) { matrix.refresh(); }

Optimization optimize(SparseMatrixState& matrix, const OptimizeOptions& options) {
  return matrix.optimize(options);
}

}  // namespace clfit::detail

namespace clfit::ops {
namespace {

class SparseOperation : public exec::Operation {
 public:
  /// A product that runs once, straight after it is made, so that the matrix cannot change meanwhile.
  SparseOperation(std::shared_ptr<SparseProduct> product, detail::SparseCall call)
      : product_(std::move(product)), call_(std::move(call)) {
    const std::uint64_t value_bytes = scalar_bytes(product_->matrix().value_kind);
    operands_ = {call_.x.shape.columns, checked_placement("x", call_.x, value_bytes),
                 checked_placement("y", call_.y, value_bytes), call_.beta != 0.0};
    check_product_operands(product_->engine(), product_->matrix(), call_.x, call_.y);
  }

  /// A product that may run at any later time, and so follows the changes of its matrix, if it `may_change`.
  SparseOperation(std::shared_ptr<detail::SparseMatrixState> matrix, detail::SparseCall call,
                  std::vector<ConstArrayView> arrays, bool may_change)
      : SparseOperation(matrix->current(), std::move(call)) {
    // An outdated product must not hold on to its memory.
    product_.reset();
    followed_ = std::move(matrix);
    arrays_ = std::move(arrays);
    may_change_ = may_change;
  }

  [[nodiscard]] bool has_device_arrays() const { return operands_.x.on_device || operands_.y.on_device; }

  void begin(const exec::JobContext& /*context*/) override {
    if (!followed_) return;
    // The caller has no way to refresh a matrix that only this job holds.
    if (may_change_ && !latest()->is_kept()) followed_->refresh();
    followed_->current();
  }

  void open(const Engine& device) override { latest()->open(device); }

  exec::PlannedJob plan(const Engine& device, const plan::Request& request) override {
    return (request.pieces.empty() ? current() : latest())->plan(device, call_, operands_, request);
  }

  void describe(exec::JobDescription& description) const override {
    const std::shared_ptr<SparseProduct> product = current();
    description.add("the operation", "spmv");
    description.note_output("y", call_.y.storage.host);
    if (arrays_.empty()) {
      const TypeKind kind = product->matrix().value_kind;
      description.add("the matrix's type", kind_name(kind));
      describe_matrix(description, product->matrix());
      describe_operand(description, "x", call_.x, scalar_bytes(kind), true);
      describe_operand(description, "y", call_.y, scalar_bytes(kind), operands_.reads_y);
    } else {
      description.add_array("the matrix's values", arrays_[0]);
      description.add_array("the matrix's row offsets", arrays_[1]);
      description.add_array("the matrix's column indices", arrays_[2]);
      description.add_array("x", arrays_[3]);
      describe_output(description, "y", arrays_[4], operands_.reads_y);
    }
    if (call_.alpha != 1.0)
      description.add("alpha", fmt::format("{}{:+}i", call_.alpha.real(), call_.alpha.imag()));
    if (call_.beta != 0.0)
      description.add("beta", fmt::format("{}{:+}i", call_.beta.real(), call_.beta.imag()));
    if (const auto converted = product->conversion())
      description.add("the matrix's format", converted_kernel_name(converted->format));
  }

 private:
  [[nodiscard]] std::shared_ptr<SparseProduct> latest() const {
    return followed_ ? followed_->latest() : product_;
  }
  [[nodiscard]] std::shared_ptr<SparseProduct> current() const {
    return followed_ ? followed_->current() : product_;
  }

  /// Exactly one of these two is set.
  std::shared_ptr<SparseProduct> product_;
  std::shared_ptr<detail::SparseMatrixState> followed_;
  detail::SparseCall call_;
  plan::SparseOperands operands_;
  std::vector<ConstArrayView> arrays_;
  bool may_change_ = false;
};

}  // namespace

Report multiply_sparse(std::shared_ptr<SparseProduct> product, detail::SparseCall call) {
  const Engine& engine = product->engine();
  const auto operation = std::make_shared<SparseOperation>(std::move(product), std::move(call));
  return exec::execute(able_engine(engine, operation), operation);
}

Job make_sparse_job(std::shared_ptr<detail::SparseMatrixState> matrix, detail::SparseCall call,
                    std::vector<ConstArrayView> arrays, bool may_change) {
  const Engine engine = matrix->latest()->engine();
  const auto operation =
      std::make_shared<SparseOperation>(std::move(matrix), std::move(call), std::move(arrays), may_change);
  return make_job(able_engine(engine, operation), operation);
}

}  // namespace clfit::ops
