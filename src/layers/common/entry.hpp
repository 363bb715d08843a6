// What a loader calls to start a layer. Each layer defines the first two names.
#pragma once

#include <string>

#include "layers/common/opencl.hpp"

namespace clfit::layer {

extern const char* const layer_name;

/// Returns the table through which a loader is to send its calls, or null if they go straight to `target`. A
/// process may have several loaders.
const cl_icd_dispatch* attach_to_loader(const cl_icd_dispatch& target);

/// The folder that the launcher shares with the layer, which is loaded through a link in it.
std::string run_folder();

}  // namespace clfit::layer
