// One signature for all of OpenCL's functions, for code that only passes calls on.
#pragma once

#include <array>
#include <cstdint>

#include "layers/common/opencl.hpp"

namespace clfit::layer {

using Slot = std::uintptr_t;
/// OpenCL's functions take at most 14 arguments, each an integer or a pointer, and on Linux the caller pops
/// them. So one signature serves for all: a function ignores what it does not take.
using AnyFunction = Slot (*)(Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot,
                             Slot);
using FunctionTable = std::array<AnyFunction, sizeof(cl_icd_dispatch) / sizeof(void*)>;

}  // namespace clfit::layer
