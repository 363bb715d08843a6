// The OpenCL loaders that have started the layer in this process.
#pragma once

#include "layers/common/opencl.hpp"

namespace clfit::layer {

/// Fills the table through which src/device makes the layer's own calls, so that they go to the next layer.
void send_own_calls_to(const cl_icd_dispatch& target);

/// The table of the further loader whose call this thread is in. It is null for the first loader.
inline thread_local const cl_icd_dispatch* further_target = nullptr;

/// A process has several loaders if a Python package brings its own. This gives a further loader a table that
/// leads through `hooks` to its own `target`. It is null if there are too many loaders.
const cl_icd_dispatch* table_for_further_loader(const cl_icd_dispatch& hooks, const cl_icd_dispatch& target);

/// Keeps the library behind `target` loaded: the layer calls it to the end, even after the program's dlclose.
void keep_loaded(const cl_icd_dispatch& target);

/// ocl-icd cuts OPENCL_LAYERS off at its first colon, which hides the layer from children and from other
/// loaders if the user lists layers too. This puts `layer_path` back.
void restore_layer_variable(const char* layer_path);

}  // namespace clfit::layer
