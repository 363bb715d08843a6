// What the copies of a SparseMatrix share: a product, which is replaced when the caller's arrays change.
#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/element_type.hpp"
#include "device/runtime_use.hpp"
#include "ops/sparse/array_sample.hpp"
#include "ops/sparse/product.hpp"

namespace clfit::detail {
namespace {

using MatrixBytes = std::array<std::span<const std::byte>, 3>;

MatrixBytes bytes_in(const CsrOperand& matrix) {
  const Storage& offsets = matrix.row_offsets.storage();
  const Storage& columns = matrix.column_indices.storage();
  return {{{offsets.host, offsets.size_bytes},
           {columns.host, columns.size_bytes},
           {matrix.values, matrix.value_count * scalar_bytes(matrix.value_kind)}}};
}

}  // namespace

class SparseMatrixState {
 public:
  SparseMatrixState(Engine engine, const CsrOperand& matrix) : engine_(std::move(engine)) { prepare(matrix); }

  std::shared_ptr<SparseProduct> current() {
    std::shared_ptr<const Version> version = latest();
    if (version->is_current && std::ranges::equal(version->samples, bytes_in(version->product->matrix()),
                                                  &ops::ArraySample::matches))
      return version->product;
    const CsrOperand matrix = version->product->matrix();
    version.reset();
    return prepare(matrix);
  }

  void refresh() {
    // If the new arrays are refused, no later product may go on with the old plans.
    latest()->is_current = false;
    const CsrOperand matrix = latest()->product->matrix();
    prepare(matrix);
  }

  Optimization optimize(const OptimizeOptions& options) {
    const Optimization result = current()->optimize(options);
    const std::lock_guard lock(mutex_);
    conversion_ = result.format == SparseFormat::csr ? std::nullopt : std::optional(options);
    return result;
  }

 private:
  struct Version {
    Version(const Engine& engine, const CsrOperand& matrix)
        : product(make_sparse_product(engine, matrix, true)) {
      for (const std::span<const std::byte> array : bytes_in(matrix)) samples.emplace_back(array);
    }

    std::shared_ptr<SparseProduct> product;
    std::vector<ops::ArraySample> samples;
    mutable std::atomic<bool> is_current = true;
  };

  std::shared_ptr<const Version> latest() {
    // In a forked child, the mutex may be held by a thread that is not there.
    device::check_not_forked();
    const std::lock_guard lock(mutex_);
    return latest_;
  }

  std::shared_ptr<SparseProduct> prepare(const CsrOperand& matrix) {
    std::shared_ptr<const Version> version = std::make_shared<Version>(engine_, matrix);
    std::shared_ptr<SparseProduct> product = version->product;
    std::unique_lock lock(mutex_);
    const std::optional<OptimizeOptions> conversion = conversion_;
    latest_.swap(version);
    lock.unlock();
    // The old conversion's memory is freed before the new one takes as much.
    version.reset();
    if (conversion) product->convert(*conversion);
    return product;
  }

  const Engine engine_;
  /// Guards only the members below, so that nothing waits for a device while it is held.
  std::mutex mutex_;
  std::shared_ptr<const Version> latest_;
  /// Set if optimize() chose another format than CSR.
  std::optional<OptimizeOptions> conversion_;
};

std::shared_ptr<SparseMatrixState> make_sparse_matrix(const Engine& engine, const CsrOperand& matrix) {
  return std::make_shared<SparseMatrixState>(engine, matrix);
}

std::shared_ptr<SparseProduct> current_product(SparseMatrixState& matrix) { return matrix.current(); }

void refresh(SparseMatrixState& matrix) { matrix.refresh(); }

Optimization optimize(SparseMatrixState& matrix, const OptimizeOptions& options) {
  return matrix.optimize(options);
}

}  // namespace clfit::detail
