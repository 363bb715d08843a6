#include "ops/gemm/sample.hpp"

#include <algorithm>
#include <cmath>

namespace clfit::ops {

GemmSample::GemmSample(TypeKind kind, std::size_t rows, std::size_t columns, std::size_t depth)
    : a(FloatArray::random(kind, rows * depth, 1001)),
      b(FloatArray::random(kind, depth * columns, 2002)),
      c(kind, rows * columns),
      kind_(kind),
      rows_(rows),
      columns_(columns),
      depth_(depth) {}

void GemmSample::add_extreme_values() {
  for (std::size_t index = (rows_ - 1) * depth_; index < rows_ * depth_; ++index)
    a.set(index, a[index] * 0x1p-127);
}

GemmRequest GemmSample::request() {
  return {kind_,
          {a.storage(), {rows_, depth_}},
          {b.storage(), {depth_, columns_}},
          {c.storage(), {rows_, columns_}}};
}

// Freivalds' check: for random weights w, C w equals A (B w). Rounding errors add up like a random walk, in
// each sum and then along the row, so a right row is off by about eps sqrt(depth) of its length. One TF32
// product in place of three is off by a thousand eps.
bool GemmSample::is_right() const {
  const FloatArray weights = FloatArray::random(TypeKind::f64, columns_, 3003);
  std::vector<long double> weighted_b(depth_);
  for (std::size_t step = 0; step < depth_; ++step) {
    for (std::size_t column = 0; column < columns_; ++column)
      weighted_b[step] += static_cast<long double>(b[step * columns_ + column]) * weights[column];
  }
  for (std::size_t row = 0; row < rows_; ++row) {
    long double difference = 0;
    double squares_of_a = 0;
    for (std::size_t step = 0; step < depth_; ++step) {
      const double value = a[row * depth_ + step];
      difference += value * weighted_b[step];
      squares_of_a += value * value;
    }
    for (std::size_t column = 0; column < columns_; ++column)
      difference -= static_cast<long double>(c[row * columns_ + column]) * weights[column];
    const double tolerance =
        2 * a.epsilon() *
        std::sqrt(squares_of_a * static_cast<double>(columns_) * static_cast<double>(depth_));
    if (!(std::abs(difference) <= tolerance)) return false;
  }
  return true;
}

}  // namespace clfit::ops
