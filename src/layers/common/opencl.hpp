// OpenCL's declarations, for every version that a checked program may use. src/layers/CMakeLists.txt selects
// the versions.
#pragma once

#include <CL/cl_layer.h>

// Headers from before cl_ext_immutable_memory_objects lack its flag.
#ifndef CL_MEM_IMMUTABLE_EXT
#define CL_MEM_IMMUTABLE_EXT (1 << 6)
#endif
