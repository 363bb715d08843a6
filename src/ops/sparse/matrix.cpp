#include "ops/sparse/matrix.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <utility>
#include <vector>

#include "base/element_type.hpp"
#include "device/runtime_use.hpp"
#include "exec/engine_state.hpp"
#include "ops/sparse/array_sample.hpp"
#include "ops/sparse/formats/choice.hpp"
#include "ops/sparse/formats/optimize.hpp"

namespace clfit::detail {
namespace {

std::array<std::span<const std::byte>, 3> bytes_in(const CsrOperand& matrix) {
  const Storage& offsets = Internals::state_of(matrix.row_offsets).storage;
  const Storage& columns = Internals::state_of(matrix.column_indices).storage;
  return {{{offsets.host, offsets.size_bytes},
           {columns.host, columns.size_bytes},
           {matrix.values, matrix.value_count * scalar_bytes(matrix.value_kind)}}};
}

}  // namespace

struct SparseMatrixState::Version {
  Version(const Engine& engine, const CsrOperand& matrix, bool is_kept)
      : product(ops::make_sparse_product(engine, matrix, is_kept)) {
    for (const std::span<const std::byte> array : bytes_in(matrix)) samples.emplace_back(array);
  }

  std::shared_ptr<ops::SparseProduct> product;
  std::vector<ops::ArraySample> samples;
  mutable std::atomic<bool> is_current = true;
};

SparseMatrixState::SparseMatrixState(const Engine& engine, const CsrOperand& matrix, bool is_kept)
    : is_kept_(is_kept), latest_(std::make_shared<Version>(engine, matrix, is_kept)) {}

std::shared_ptr<ops::SparseProduct> SparseMatrixState::latest() { return latest_version()->product; }

std::shared_ptr<ops::SparseProduct> SparseMatrixState::current() {
  std::shared_ptr<const Version> version = latest_version();
  if (version->is_current &&
      std::ranges::equal(version->samples, bytes_in(version->product->matrix()), &ops::ArraySample::matches))
    return version->product;
  return replace(std::move(version));
}

void SparseMatrixState::refresh() {
  // If the new arrays are refused, no later product may go on with the old plans.
  latest_version()->is_current = false;
  current();
}

Optimization SparseMatrixState::optimize(const OptimizeOptions& options) {
  const std::shared_ptr<ops::SparseProduct> product = current();
  DeviceState& device = device_state(product->engine());
  std::unique_lock device_lock(device.mutex);
  const ops::Target target = ops::Tuning::of(device).target();
  device_lock.unlock();
  const Optimization result = ops::optimize_product(product, target, options);
  const std::lock_guard lock(mutex_);
  conversion_ =
      result.format == SparseFormat::csr ? std::nullopt : std::optional(Conversion{target, options});
  return result;
}

std::shared_ptr<const SparseMatrixState::Version> SparseMatrixState::latest_version() {
  // In a forked child, the mutex may be held by a thread that is not there.
  device::check_not_forked();
  const std::lock_guard lock(mutex_);
  return latest_;
}

std::shared_ptr<ops::SparseProduct> SparseMatrixState::replace(std::shared_ptr<const Version> old) {
  std::shared_ptr<const Version> version =
      std::make_shared<Version>(old->product->engine(), old->product->matrix(), is_kept_);
  std::shared_ptr<ops::SparseProduct> product = version->product;
  std::unique_lock lock(mutex_);
  const std::optional<Conversion> conversion = conversion_;
  latest_.swap(version);
  lock.unlock();
  // The old conversion's memory is freed before the new one takes as much.
  old.reset();
  version.reset();
  if (conversion)
    product->adopt(ops::convert_if_worthwhile(product->matrix(), conversion->target, conversion->options));
  return product;
}

}  // namespace clfit::detail
