// What the two halves of `clfit accel` share.
#pragma once

#include <string>

#include "accel/table/table.hpp"
#include "cli/commands/commands.hpp"

namespace clfit::cli {

accel::HostUnitTable read_unit_table(const std::string& path);

/// `board` and `bench`. In a build without the simulated board, they say what it needs.
void add_accel_board_commands(CLI::App& accel);

}  // namespace clfit::cli
