// A dense product: checks, plans and runs it.
#pragma once

#include <vector>

#include "clfit/gemm.hpp"

namespace clfit::ops {

struct GemmRequest {
  TypeKind kind = TypeKind::f32;  ///< f32 or f64.
  detail::DenseOperand a;
  detail::DenseOperand b;
  detail::DenseOperand c;
  GemmOptions<double> options;
  /// A, B and C as the caller gave them, if they were untyped. The job is then described by these.
  std::vector<ConstArrayView> arrays;
};

Report multiply_dense(const Engine& engine, GemmRequest request);
Job make_gemm_job(const Engine& engine, GemmRequest request);

}  // namespace clfit::ops
