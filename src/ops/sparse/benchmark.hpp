// The sparse product that tuning times.
#pragma once

#include "ops/tuning/tuning.hpp"

namespace clfit::ops {

TuningBenchmark make_sparse_benchmark(const Engine& engine, TypeKind kind, double scale);

}  // namespace clfit::ops
