// A random dense product that can tell whether a kernel got it right.
#pragma once

#include <cmath>
#include <cstddef>
#include <vector>

#include "ops/gemm/product.hpp"
#include "ops/tuning/float_array.hpp"

namespace clfit::ops {

/// The matrices are row-major and in host memory. C starts as NaN.
struct GemmSample {
  /// Makes the last row of A so small that in f32 it is subnormal.
  void add_extreme_values() {
    for (std::size_t index = (rows - 1) * depth; index < rows * depth; ++index)
      a.set(index, a[index] * 0x1p-127);
  }

  [[nodiscard]] GemmRequest request() {
    return {
        kind, {a.storage(), {rows, depth}}, {b.storage(), {depth, columns}}, {c.storage(), {rows, columns}}};
  }

  /// Checks every element of C by Freivalds' method: for random weights w, C w equals A (B w). Rounding
  /// errors add up like a random walk, in each sum and then along the row, so a right row is off by about eps
  /// sqrt(depth) of its length. One TF32 product in place of three is off by a thousand eps.
  [[nodiscard]] bool is_right() const {
    const FloatArray weights = FloatArray::random(TypeKind::f64, columns, 3003);
    std::vector<long double> weighted_b(depth);
    for (std::size_t step = 0; step < depth; ++step) {
      for (std::size_t column = 0; column < columns; ++column)
        weighted_b[step] += static_cast<long double>(b[step * columns + column]) * weights[column];
    }
    for (std::size_t row = 0; row < rows; ++row) {
      long double difference = 0;
      double squares_of_a = 0;
      for (std::size_t step = 0; step < depth; ++step) {
        const double value = a[row * depth + step];
        difference += value * weighted_b[step];
        squares_of_a += value * value;
      }
      for (std::size_t column = 0; column < columns; ++column)
        difference -= static_cast<long double>(c[row * columns + column]) * weights[column];
      const double tolerance =
          2 * a.epsilon() *
          std::sqrt(squares_of_a * static_cast<double>(columns) * static_cast<double>(depth));
      if (!(std::abs(difference) <= tolerance)) return false;
    }
    return true;
  }

  TypeKind kind;
  std::size_t rows;
  std::size_t columns;
  std::size_t depth;
  FloatArray a = FloatArray::random(kind, rows* depth, 1001);
  FloatArray b = FloatArray::random(kind, depth* columns, 2002);
  FloatArray c{kind, rows* columns};
};

}  // namespace clfit::ops
