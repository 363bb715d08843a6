// The tunable parameters of the fused filter kernels. Each float type of the sums is tuned on its own.
#pragma once

#include "ops/tuning/tuning.hpp"

namespace clfit::ops {

const Tunable& blur_cpu_tunable();
const Tunable& blur_gpu_tunable();

}  // namespace clfit::ops
