#include "ops/sparse/formats/optimize.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "base/element_type.hpp"
#include "ops/sparse/formats/choice.hpp"
#include "ops/sparse/formats/converted_kernel.hpp"
#include "ops/sparse/operation.hpp"

namespace clfit::ops {
namespace {

/// A vector of zeros to time products with. It is on the device if that has plenty of memory, so that
/// transfers do not hide the difference between formats.
detail::DenseOperand zero_vector(const Engine& engine, std::size_t entries, std::size_t value_bytes) {
  const std::size_t size_bytes = entries * value_bytes;
  std::unique_lock lock(device_state(engine).mutex);
  const plan::Budget budget = device_state(engine).budget;
  lock.unlock();
  return {budget.admits({8 * budget.padded(size_bytes), budget.padded(size_bytes)})
              ? detail::storage_of(DeviceArray<std::byte>(engine, size_bytes))
              : detail::storage_of(std::vector<std::byte>(size_bytes)),
          {.rows = entries}};
}

}  // namespace

Optimization optimize_product(const std::shared_ptr<SparseProduct>& product, const Target& target,
                              const OptimizeOptions& options) {
  using Clock = std::chrono::steady_clock;
  const auto seconds_since = [](Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  const Engine& engine = product->engine();
  const detail::CsrOperand& matrix = product->matrix();
  // Ranks must all run the same products, and here each would decide by its own device and clock.
  if (engine_state(engine).coordinator) return {};
  product->adopt(std::nullopt);
  Clock::time_point start = Clock::now();
  std::optional<ConvertedMatrix> converted = convert_if_worthwhile(matrix, target, options);
  Optimization result{.seconds = seconds_since(start)};
  if (!converted) return result;

  const detail::SparseCall call{zero_vector(engine, matrix.columns, scalar_bytes(matrix.value_kind)),
                                zero_vector(engine, matrix.rows, scalar_bytes(matrix.value_kind))};
  const auto least_seconds = [&] {
    // The first product also uploads the matrix. Quick ones are repeated until their noise is small.
    double least = multiply_sparse(product, call).seconds;
    for (int count = 0; count < 1 || (count < 20 && least < 0.01); ++count)
      least = std::min(least, multiply_sparse(product, call).seconds);
    return least;
  };
  const double csr_seconds = least_seconds();

  start = Clock::now();
  const SparseFormat format = converted->format;
  product->adopt(std::move(converted));
  const bool is_used = multiply_sparse(product, call).kernel == converted_kernel_name(format);
  result.seconds += seconds_since(start);
  if (!is_used) {
    product->adopt(std::nullopt);
    return result;
  }
  result.format = format;
  const double gain_seconds = csr_seconds - least_seconds();
  if (gain_seconds > 0)
    result.products_to_pay_off = static_cast<std::uint64_t>(std::ceil(result.seconds / gain_seconds));
  return result;
}

}  // namespace clfit::ops
