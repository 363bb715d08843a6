#include "ops/sparse/benchmark.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <random>

#include "ops/sparse/operation.hpp"
#include "ops/tuning/float_array.hpp"

namespace clfit::ops {
namespace {

/// Rows of uneven lengths, with most columns near the diagonal and some anywhere.
struct MixedPattern {
  explicit MixedPattern(std::uint32_t rows) {
    std::minstd_rand random(4004);
    for (std::uint32_t row = 0; row < rows; ++row) {
      for (std::size_t left = random() % (row % 1024 == 0 ? 4096 : 32); left > 0; --left)
        columns.push_back((left % 8 == 0 ? random() : row + random() % 512) % rows);
      offsets.push_back(columns.size());
    }
  }

  std::vector<std::uint32_t> offsets{0};
  std::vector<std::uint32_t> columns;
};

class ResidentSpmv {
 public:
  ResidentSpmv(const Engine& engine, TypeKind kind, std::uint32_t rows)
      : rows_(rows),
        pattern_(rows),
        values_(FloatArray::random(kind, pattern_.columns.size(), 5005)),
        x_(FloatArray::random(kind, rows, 6006)),
        y_(kind, rows),
        device_x_(engine, x_.bytes()),
        device_y_(engine, y_.bytes()),
        product_(make_sparse_product(engine,
                                     {rows, rows, pattern_.offsets, pattern_.columns, values_.bytes().data(),
                                      pattern_.columns.size(), kind},
                                     true)) {
    exact_.reserve(rows);
    for (std::uint32_t row = 0; row < rows; ++row) {
      auto& [sum, magnitude] = exact_.emplace_back();
      for (std::uint32_t entry = pattern_.offsets[row]; entry < pattern_.offsets[row + 1]; ++entry) {
        const double term = values_[entry] * x_[pattern_.columns[entry]];
        sum += term;
        magnitude += std::abs(term);
      }
    }
  }

  Report run() {
    return multiply_sparse(
        product_, {{detail::storage_of(device_x_), {rows_}}, {detail::storage_of(device_y_), {rows_}}});
  }

  bool check() {
    device_y_.read(y_.bytes());
    bool is_right = true;
    for (std::uint32_t row = 0; row < rows_; ++row)
      is_right &= std::abs(y_[row] - exact_[row].first) <= 32 * y_.epsilon() * exact_[row].second;
    y_.poison();
    device_y_.write(y_.bytes());
    return is_right;
  }

 private:
  std::uint32_t rows_;
  MixedPattern pattern_;
  FloatArray values_;
  FloatArray x_;
  FloatArray y_;
  DeviceArray<std::byte> device_x_;
  DeviceArray<std::byte> device_y_;
  std::shared_ptr<SparseProduct> product_;
  /// Each row's sum, and the sum of its terms' magnitudes.
  std::vector<std::pair<double, double>> exact_;
};

}  // namespace

TuningBenchmark make_sparse_benchmark(const Engine& engine, TypeKind kind, double scale) {
  const auto product =
      std::make_shared<ResidentSpmv>(engine, kind, static_cast<std::uint32_t>(std::max(3e6 * scale, 64.0)));
  return {[product] { return product->run(); }, [product] { return product->check(); }};
}

}  // namespace clfit::ops
