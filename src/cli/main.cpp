#include <CLI/CLI.hpp>

#include <csignal>
#include <iostream>
#include <memory>
#include <optional>

#include "clfit/version.hpp"
#include "cli/commands.hpp"
#include "cli/file_names.hpp"
#include "cli/help_format.hpp"
#include "cli/ranks.hpp"
#include "cli/standard_streams.hpp"
#include "cli/usage.hpp"
#include "core/error.hpp"
#include "io/file_claims.hpp"
#include "io/file_watch.hpp"
#include "io/output_file.hpp"
#include "run/supervisor.hpp"
#include "run/worker.hpp"

namespace clfit::cli {
namespace {

int parse_and_run(int argc, char** argv) {
  CLI::App app("Runs OpenCL kernels on data of any size, on any device.", "clfit");
  app.set_version_flag("--version", version_string);
  app.formatter(std::make_shared<HelpFormat>());
  app.require_subcommand(1);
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
  refuse_empty_file_names(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::RuntimeError& exit) {
    return exit.get_exit_code();
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    refuse(usage_mistake(app, error.what()));
  }
  return done;
}

}  // namespace
}  // namespace clfit::cli

int main(int argc, char** argv) {
  using namespace clfit;
  cli::reserve_closed_streams();
  io::enforce_file_claims();
  // A file size limit then shows as a failed write, which is reported and cleaned up.
  std::signal(SIGXFSZ, SIG_IGN);
  int status = cli::done;
  std::optional<Error> failure;
  try {
    status = cli::parse_and_run(argc, argv);
  } catch (...) {
    // An input that changes may first show as a damaged file or a failed transfer.
    failure = io::find_changed_input().value_or(run::error_in(std::current_exception()));
  }
  failure = cli::part_from_ranks(failure);
  if (failure) {
    std::cerr << failure->what() << '\n';
    status = failure->stage() == Error::Stage::running ? cli::job_failed : cli::refused_before_launch;
  }
  // A slow or hung device is not waited for, and its runtime's cleanup would do that.
  const bool is_alone = run::wait_for_workers(std::chrono::milliseconds(20));
  io::remove_temporary_files();
  cli::end_mpi();
  if (is_alone) return status;
  std::fflush(nullptr);
  std::_Exit(status);
}
