// The fused filter kernels as `clfit tune` sees them. Entries are by the type of the sums.
#pragma once

#include "ops/tuning/tuning.hpp"

namespace clfit::ops {

const Tunable& blur_cpu_tunable();
const Tunable& blur_gpu_tunable();

}  // namespace clfit::ops
