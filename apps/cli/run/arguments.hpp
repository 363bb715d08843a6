// Turns the flags of clfit run into a launch.
#pragma once

#include <string>

#include "clfit/kernel.hpp"
#include "cli/job/runner.hpp"
#include "cli/run/flags.hpp"

namespace clfit::cli {

/// A launch, and what its closing line says of it.
struct BoundArguments {
  Launch launch;
  /// Completes "the kernel over ...".
  std::string extent;
  double work = 0;
  std::string work_unit;
};

/// Reads the input files and binds the launch. Its outputs are added to `outputs`, and take no disk space
/// yet.
BoundArguments bind_flags(const Kernel& kernel, const Range& range, const ArgumentFlags& flags,
                          const JobFlags& job, OutputFiles& outputs);

}  // namespace clfit::cli
