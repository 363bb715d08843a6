// The subcommands that run the simulated board. `board` leads an OpenCL program to it through PoCL's almaif
// driver.
#pragma once

#include "cli/usage/accel_flags.hpp"

namespace clfit::accel {

void add_board_callbacks(CLI::App& accel, cli::AccelFlags& flags);

}  // namespace clfit::accel
