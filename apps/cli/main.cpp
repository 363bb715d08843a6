#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "clfit/process.hpp"
#include "cli/commands/commands.hpp"
#include "cli/printing.hpp"
#include "cli/usage/accel_flags.hpp"

namespace clfit::cli {
namespace {

void add_commands(CLI::App& app) {
  add_devices_command(app);
  add_spmv_command(app);
  add_blur_command(app);
  add_gemm_command(app);
  add_tune_command(app);
  add_run_command(app);
  add_check_command(app);
  add_explain_command(app);
  // These flags are only for the help and `clfit describe`, since a program of its own runs the command.
  static AccelFlags accel_flags;
  add_accel_flags(app, accel_flags);
  add_describe_command(app);
}

/// If the command is `accel`, replaces this process with lib/clfit/accel. Call it before any signal or
/// descriptor is changed, since a program under `clfit accel board` must inherit them as clfit got them.
void exec_accel_program_if_chosen(int argc, char** argv) {
  // None of clfit's own options takes a value, so the first word that is no option is the command.
  char** const end = argv + argc;
  char** const command = std::find_if(std::min(argv + 1, end), end, [](std::string_view word) {
    return !word.starts_with('-') || word == "--";
  });
  if (command == end || std::string_view(*command) != "accel") return;
  const std::string program = module_folder() / "accel";
  ::execv(program.c_str(), argv);
  reject(FindingId::left_out,
         fmt::format("clfit accel needs the program {}, which cannot be started: {}.", program,
                     std::strerror(errno)),
         "build or install clfit again. If you move it, move lib/clfit with bin/clfit.");
}

}  // namespace
}  // namespace clfit::cli

int main(int argc, char** argv) {
  using namespace clfit;
  int status = cli::done;
  std::optional<Error> failure;
  try {
    cli::exec_accel_program_if_chosen(argc, argv);
    protect_files();
    status = cli::run_command_line(argc, argv, cli::add_commands);
  } catch (...) {
    failure = current_error();
  }
  failure = cli::ranks().leave(failure);
  if (failure) status = cli::report_failure(*failure);
  const bool is_alone = prepare_to_exit();
  cli::ranks().end();
  if (is_alone) return status;
  std::fflush(nullptr);
  std::_Exit(status);
}
