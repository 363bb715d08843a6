// The dense products that tuning times.
#pragma once

#include "ops/tuning/tuning.hpp"

namespace clfit::ops {

TuningBenchmark make_plain_gemm_benchmark(const Engine& engine, TypeKind kind, double scale);
TuningBenchmark make_tensor_gemm_benchmark(const Engine& engine, TypeKind kind, double scale);

}  // namespace clfit::ops
