// Dense matrix times dense matrix.
#pragma once

#include "clfit/engine.hpp"
#include "clfit/report.hpp"
#include "clfit/views.hpp"

namespace clfit {

template <class Value>
struct GemmOptions {
  /// With alpha zero, A and B are never read.
  Value alpha = 1;
  /// With beta zero, C is never read.
  Value beta = 0;
  /// A view's shape is that of the matrix as it is stored, before it is transposed.
  bool transpose_a = false;
  bool transpose_b = false;
  /// Keeps off tensor cores: every term is added by an ordinary multiply-add.
  bool plain_fma = false;
};

/// C = alpha op(A) op(B) + beta C, at any size; returns when C is complete. Each matrix is in host memory or
/// in a DeviceArray, and a C that overlaps A or B is refused. The same operands, device, limits and tuning
/// give the same bits every time.
Report gemm(const Engine& engine, DenseView<const float> a, DenseView<const float> b, DenseView<float> c,
            const GemmOptions<float>& options = {});
Report gemm(const Engine& engine, DenseView<const double> a, DenseView<const double> b, DenseView<double> c,
            const GemmOptions<double>& options = {});

}  // namespace clfit
