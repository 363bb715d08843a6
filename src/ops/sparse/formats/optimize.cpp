// SparseMatrix::optimize: converts a matrix, and measures what that gains.
#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/element_type.hpp"
#include "exec/executor.hpp"
#include "ops/sparse/formats/choice.hpp"
#include "ops/sparse/product.hpp"

namespace clfit::detail {
namespace {

/// Zeros, on the device if there is plenty of room, so that transfers do not drown the difference.
class TrialVector {
 public:
  TrialVector(const Engine& engine, std::size_t entries, std::size_t value_bytes)
      : operand_{{.size_bytes = entries * value_bytes}, {.rows = entries}} {
    const std::size_t size_bytes = operand_.storage.size_bytes;
    if (has_room(device_state(engine), size_bytes)) {
      operand_.storage.device = on_device_.emplace(engine, size_bytes, nullptr).handle();
    } else {
      on_host_.resize(size_bytes);
      operand_.storage.host = on_host_.data();
    }
  }

  [[nodiscard]] const DenseOperand& operand() const { return operand_; }

 private:
  static bool has_room(DeviceState& engine, std::size_t size_bytes) {
    const std::lock_guard lock(engine.mutex);
    return engine.budget.admits({8 * engine.budget.padded(size_bytes), engine.budget.padded(size_bytes)});
  }

  DenseOperand operand_;
  std::optional<DeviceBytes> on_device_;
  std::vector<std::byte> on_host_;
};

}  // namespace

void SparseProduct::adopt(std::optional<ops::ConvertedMatrix> matrix) {
  const std::lock_guard lock(device_state(engine_).mutex);
  converted_.reset();
  if (!matrix) return;
  converted_ = std::make_unique<ops::ConvertedProduct>(device_state(engine_), matrix_, std::move(*matrix));
  plans_.front() = {};
}

ops::Target SparseProduct::target() const {
  const std::lock_guard lock(device_state(engine_).mutex);
  return ops::Tuning::of(device_state(engine_)).target();
}

bool SparseProduct::try_to_adopt(ops::ConvertedMatrix matrix) {
  try {
    adopt(std::move(matrix));
    return true;
  } catch (const Error& error) {
    // A device that has less local memory than was hoped for stays with CSR.
    if (error.finding().id != FindingId::build_error) throw;
    return false;
  }
}

void SparseProduct::convert(const OptimizeOptions& options) {
  if (auto converted = ops::convert_if_worthwhile(matrix_, target(), options))
    try_to_adopt(std::move(*converted));
}

Optimization SparseProduct::optimize(const OptimizeOptions& options) {
  using Clock = std::chrono::steady_clock;
  const auto seconds_since = [](Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  if (!exec::needs_no_supervisor(engine_)) return {};
  adopt(std::nullopt);
  const ops::Target device = target();
  Clock::time_point start = Clock::now();
  std::optional<ops::ConvertedMatrix> converted = ops::convert_if_worthwhile(matrix_, device, options);
  Optimization result{.seconds = seconds_since(start)};
  if (!converted) return result;

  const TrialVector x(engine_, matrix_.columns, scalar_bytes(matrix_.value_kind));
  const TrialVector y(engine_, matrix_.rows, scalar_bytes(matrix_.value_kind));
  const auto product = [&] { return multiply(x.operand(), y.operand(), {}); };
  const auto least_seconds = [&] {
    // The first also uploads the matrix. Quick products are repeated until their noise is small.
    double least = product().seconds;
    for (int count = 0; count < 1 || (count < 20 && least < 0.01); ++count)
      least = std::min(least, product().seconds);
    return least;
  };
  const double csr_seconds = least_seconds();

  start = Clock::now();
  const SparseFormat format = converted->format;
  if (!try_to_adopt(std::move(*converted))) return result;
  const bool fits = product().kernel == converted_->name();
  result.seconds += seconds_since(start);
  if (!fits) {
    adopt(std::nullopt);
    return result;
  }
  result.format = format;
  const double gain_seconds = csr_seconds - least_seconds();
  if (gain_seconds > 0)
    result.products_to_pay_off = static_cast<std::uint64_t>(std::ceil(result.seconds / gain_seconds));
  return result;
}

}  // namespace clfit::detail
