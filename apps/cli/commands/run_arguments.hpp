// Turns the flags of clfit run into the library's arguments.
#pragma once

#include "clfit/kernel.hpp"
#include "clfit/output_files.hpp"
#include "cli/commands/run_flags.hpp"

namespace clfit::cli {

/// Reads the input files and binds the launch. Its outputs are added to `outputs`, and take no disk space
/// yet.
Launch bind_flags(const Kernel& kernel, const Range& range, const RunFlags& flags, OutputFiles& outputs);

}  // namespace clfit::cli
