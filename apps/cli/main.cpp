#include <cstdio>
#include <cstdlib>
#include <optional>

#include "clfit/process.hpp"
#include "cli/commands/commands.hpp"
#include "cli/job/ranks.hpp"
#include "cli/usage/command_line.hpp"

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
  add_accel_command(app);
  add_describe_command(app);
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
