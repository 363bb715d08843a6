// The tunable parameters of the CSR kernels, and the product that tuning times.
#include <algorithm>
#include <cmath>
#include <memory>
#include <random>
#include <vector>

#include "ops/sparse/kernels.hpp"
#include "ops/sparse/product.hpp"
#include "ops/tuning/float_array.hpp"

namespace clfit::ops {
namespace {

/// The rows have uneven lengths, with most columns near the diagonal and some anywhere.
TuningBenchmark make_sparse_benchmark(const Engine& engine, TypeKind kind, double scale) {
  const auto rows = static_cast<std::uint32_t>(std::max(3e6 * scale, 64.0));
  std::vector<std::uint32_t> offsets{0};
  std::vector<std::uint32_t> columns;
  std::minstd_rand random(4004);
  for (std::uint32_t row = 0; row < rows; ++row) {
    for (std::size_t left = random() % (row % 1024 == 0 ? 4096 : 32); left > 0; --left)
      columns.push_back((left % 8 == 0 ? random() : row + random() % 512) % rows);
    offsets.push_back(columns.size());
  }
  const auto values = std::make_shared<FloatArray>(FloatArray::random(kind, columns.size(), 5005));
  FloatArray x = FloatArray::random(kind, rows, 6006);
  std::vector<double> sums(rows);
  std::vector<double> tolerances(rows);
  for (std::uint32_t row = 0; row < rows; ++row) {
    for (std::uint32_t entry = offsets[row]; entry < offsets[row + 1]; ++entry) {
      const double term = (*values)[entry] * x[columns[entry]];
      sums[row] += term;
      tolerances[row] += 32 * x.epsilon() * std::abs(term);
    }
  }

  const std::size_t nonzeros = columns.size();
  const auto product = make_sparse_product(
      engine,
      {rows, rows, std::move(offsets), std::move(columns), values->bytes().data(), nonzeros, kind, values},
      true);
  const DeviceArray<std::byte> device_x(engine, x.bytes());
  const DeviceArray<std::byte> device_y(engine, FloatArray(kind, rows).bytes());
  const detail::SparseCall call{{detail::storage_of(device_x), {rows}},
                                {detail::storage_of(device_y), {rows}}};
  const auto check = [=] {
    FloatArray y(kind, rows);
    y.take_from(device_y);
    bool is_right = true;
    for (std::uint32_t row = 0; row < rows; ++row)
      is_right &= std::abs(y[row] - sums[row]) <= tolerances[row];
    return is_right;
  };
  return {[=] { return multiply_sparse(product, call); }, check};
}

}  // namespace

const Tunable& sparse_cpu_tunable() {
  // A tile must be large enough to pay for a work-group's start, and small enough that the cores finish
  // together.
  static const Tunable tunable{
      "spmv-cpu",
      {{"tile_entries", {2048, 4096, 8192, 16384, 32768, 65536}}},
      [](const Parameters&, TypeKind, const Target& target) { return target.is_cpu(); },
      make_sparse_benchmark};
  return tunable;
}

const Tunable& sparse_gpu_tunable() {
  // Larger tiles evict x from the cache; smaller ones have too few loads in flight.
  static const Tunable tunable{
      "spmv-gpu",
      {{"group_items", {64, 128, 256}}, {"item_quads", {1, 2, 4, 8}}},
      [](const Parameters&, TypeKind, const Target& target) { return !target.is_cpu(); },
      make_sparse_benchmark};
  return tunable;
}

}  // namespace clfit::ops
