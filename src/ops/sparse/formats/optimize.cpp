// Picks a format from a matrix's structure, converts the matrix, and measures what that gains.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "base/element_type.hpp"
#include "ops/sparse/kernels.hpp"
#include "ops/sparse/product.hpp"

namespace clfit::ops {
namespace {

/// A GPU's cache line holds this many floats of x.
constexpr std::uint64_t line_columns = 32;

/// Whether, in samples of consecutive nonzeros, most fetch a cache line of x that the others do not.
bool is_scattered(const detail::CsrOperand& matrix, std::uint64_t nonzeros) {
  constexpr std::uint64_t sample_count = 64;
  std::vector<std::uint64_t> lines(2048);
  if (nonzeros < sample_count * lines.size()) return false;
  std::uint64_t distinct_lines = 0;
  for (std::uint64_t sample = 0; sample < sample_count; ++sample) {
    const std::uint64_t first = matrix.row_offsets[0] + nonzeros / sample_count * sample;
    for (std::size_t at = 0; at < lines.size(); ++at)
      lines[at] = matrix.column_indices[first + at] / line_columns;
    std::ranges::sort(lines);
    distinct_lines += std::unique(lines.begin(), lines.end()) - lines.begin();
  }
  return 4 * distinct_lines > 3 * sample_count * lines.size();
}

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

std::optional<ConvertedMatrix> convert_if_worthwhile(const detail::CsrOperand& matrix, const Target& target,
                                                     const OptimizeOptions& options) {
  const Limits& limits = target.info.limits;
  const std::uint64_t nonzeros =
      matrix.rows > 0 ? matrix.row_offsets[matrix.rows] - matrix.row_offsets[0] : 0;
  // A CPU's CSR kernel runs at the speed of its memory already, and the other formats cost it more
  // instructions.
  if (target.is_cpu() || nonzeros == 0 || matrix.columns >> 32U != 0) return std::nullopt;

  // Sliced ELL must take a twentieth fewer bytes than CSR, and no row may hold up the whole device.
  const std::uint64_t value_bytes = scalar_bytes(matrix.value_kind);
  const std::uint64_t most_entries =
      nonzeros * (value_bytes + scalar_bytes(matrix.column_indices.kind())) / (value_bytes + 2) / 20 * 19;
  const std::uint64_t most_rounds = std::max<std::uint64_t>(128, nonzeros / limits.compute_units / 4096);
  if (auto converted = to_sliced_ell(matrix, most_entries, most_rounds)) return converted;

  if (!options.allow_varying_order || matrix.value_kind != TypeKind::f32 || !is_scattered(matrix, nonzeros))
    return std::nullopt;
  // NVIDIA reports 48 KiB for every device; this one builds and runs kernels with over 200.
  const std::uint64_t local_bytes =
      target.architecture == "sm_90"
          ? 160_KiB
          : std::min(limits.local_memory_bytes - limits.local_memory_bytes / 32, 160_KiB);
  const std::uint64_t most_slots = round_down(local_bytes / sizeof(float), 1024);
  if (most_slots <= 2 * spare_slot_count) return std::nullopt;
  // Sorting gains nothing unless a block has some nonzeros in each line of x, and a row cannot be shared by
  // blocks.
  const std::uint64_t block_nonzeros =
      nonzeros / round_up(divide_up(matrix.rows, most_slots - spare_slot_count), limits.compute_units);
  if (block_nonzeros < 2 * matrix.columns / line_columns ||
      longest_row_nonzeros(matrix, {0, matrix.rows}) > std::min<std::uint64_t>(block_nonzeros, 1U << 23U))
    return std::nullopt;
  return to_column_blocks(matrix, most_slots, limits.compute_units);
}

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
