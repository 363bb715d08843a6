// The subcommands of clfit. Each adds itself to the parser and does its work in a callback.
#pragma once

#include "cli/usage/command_line.hpp"

namespace clfit::cli {

void add_devices_command(CLI::App& app);
void add_spmv_command(CLI::App& app);
void add_blur_command(CLI::App& app);
void add_gemm_command(CLI::App& app);
void add_tune_command(CLI::App& app);
void add_run_command(CLI::App& app);
void add_check_command(CLI::App& app);
void add_explain_command(CLI::App& app);
void add_describe_command(CLI::App& app);

/// Only declares the flags, for the help and `clfit describe`. The command is run by a program of its own.
void add_accel_command(CLI::App& app);
/// If the command is `accel`, replaces this process with lib/clfit/accel. Call it before any signal or
/// descriptor is changed, since a program under `clfit accel board` must inherit them as clfit got them.
void exec_accel_program_if_chosen(int argc, char** argv);

}  // namespace clfit::cli
