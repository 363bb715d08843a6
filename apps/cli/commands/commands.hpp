// The subcommands of clfit, and what they share. Each adds itself to the parser and does its work in a
// callback.
#pragma once

#include <filesystem>
#include <string_view>

#include "clfit/ranks.hpp"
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

/// This process alone, until a command that runs a job has joined the others.
inline Ranks& ranks() {
  static Ranks of_process;
  return of_process;
}

/// Refuses what is not a finding's id, and names what is closest.
void require_finding_id(std::string_view id);

/// Holds the libraries and programs that the command loads or starts. It is ../lib/clfit from the command,
/// both in the build tree and once installed, so that a prefix can be moved.
inline std::filesystem::path module_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / "clfit";
}

}  // namespace clfit::cli
