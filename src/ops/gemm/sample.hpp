// A random dense product that can tell whether a kernel got it right.
#pragma once

#include <cstddef>

#include "ops/gemm/product.hpp"
#include "ops/tuning/float_array.hpp"

namespace clfit::ops {

/// Row-major matrices in host memory. C starts as NaN.
class GemmSample {
 public:
  GemmSample(TypeKind kind, std::size_t rows, std::size_t columns, std::size_t depth);

  /// Makes the last row of A so small that in f32 it is subnormal.
  void add_extreme_values();

  [[nodiscard]] GemmRequest request();
  /// Checks every element of C, in time proportional to the size of the matrices.
  [[nodiscard]] bool is_right() const;

  FloatArray a;
  FloatArray b;
  FloatArray c;

 private:
  TypeKind kind_;
  std::size_t rows_;
  std::size_t columns_;
  std::size_t depth_;
};

}  // namespace clfit::ops
