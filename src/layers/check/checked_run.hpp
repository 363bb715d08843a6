// Runs a program under the layer, and gathers what all its processes found.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "layers/check/outcome.hpp"

namespace clfit::layer {

/// Takes the trace piece by piece.
using TraceSink = std::function<void(std::string_view)>;

/// Runs the program as a process::Child, and prints its findings to this process's standard error as they
/// occur. Returns when it has ended, and its own children have ended or had two more seconds.
Outcome run_checked(const std::vector<std::string>& words, const Settings& settings,
                    const std::filesystem::path& module_folder, const TraceSink& write_trace);

}  // namespace clfit::layer
