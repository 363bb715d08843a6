// A dense product: checks, plans and runs it.
#pragma once

#include "clfit/gemm.hpp"
#include "model/plan.hpp"

namespace clfit::ops {

struct GemmRequest {
  TypeKind kind = TypeKind::f32;  ///< f32 or f64.
  detail::DenseOperand a;
  detail::DenseOperand b;
  detail::DenseOperand c;
  GemmOptions<double> options;
};

/// The plan that multiply_dense() would run. Of the operands' memory it needs only the sizes.
plan::Plan plan_dense(const Engine& engine, const GemmRequest& request);

Report multiply_dense(const Engine& engine, const GemmRequest& request);

Job gemm_job(const Engine& engine, const GemmRequest& request);

}  // namespace clfit::ops
