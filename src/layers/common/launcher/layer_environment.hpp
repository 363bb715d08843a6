// The variables that bring a layer into a program and into its children.
#pragma once

#include <filesystem>
#include <string>

#include "process/environment.hpp"

namespace clfit::layer {

/// The stand-in loader lies beside the layers.
inline constexpr const char* stand_in_file_name = "libclfit_check_loader.so";

/// Returns this process's environment, with `layer` ahead of the user's own layers. It is loaded through a
/// link of the same name that is made in `run_folder`, and finds that folder by its own path.
process::Environment environment_with_layer(const std::string& program, const std::filesystem::path& layer,
                                            const std::filesystem::path& run_folder);

/// Whether the OpenCL loader in this file loads layers.
bool knows_layers(const std::string& loader);

}  // namespace clfit::layer
