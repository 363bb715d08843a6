// The subcommands of `clfit accel`. Their flags are declared in apps/cli/usage/accel_flags.cpp.
#pragma once

#include <string>

#include "accel/table/table.hpp"
#include "cli/usage/accel_flags.hpp"
#include "process/child.hpp"

namespace clfit::accel {

HostUnitTable read_unit_table(const std::string& path);

void run_table(const cli::AccelFlags& flags);
void run_pack(const cli::AccelFlags& flags);
void run_embed(const cli::AccelFlags& flags);
void run_decode(const cli::AccelFlags& flags);

/// In a build without the simulated board, these two refuse, and say what it needs.
ProgramEnding run_board(const std::string& table_path, const cli::AccelBoardFlags& flags);
void run_bench();

}  // namespace clfit::accel
