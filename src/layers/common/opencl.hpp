// OpenCL's declarations, for every version that a checked program may use. src/layers/CMakeLists.txt selects
// the versions.
#pragma once

#include <CL/cl_layer.h>

#include <array>
#include <cstdint>

// Headers from before cl_ext_immutable_memory_objects lack its flag.
#ifndef CL_MEM_IMMUTABLE_EXT
#define CL_MEM_IMMUTABLE_EXT (1 << 6)
#endif

namespace clfit::layer {

using Slot = std::uintptr_t;
/// OpenCL's functions take at most 14 arguments, each an integer or a pointer, and on Linux the caller pops
/// them. So one signature serves code that only passes calls on: a function ignores what it does not take.
using AnyFunction = Slot (*)(Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot, Slot,
                             Slot);
using FunctionTable = std::array<AnyFunction, sizeof(cl_icd_dispatch) / sizeof(void*)>;

}  // namespace clfit::layer
