#include <CLI/CLI.hpp>

#include <iostream>
#include <memory>
#include <optional>

#include "clfit/process.hpp"
#include "clfit/version.hpp"
#include "cli/commands/commands.hpp"
#include "cli/file_names.hpp"
#include "cli/findings.hpp"
#include "cli/ranks.hpp"
#include "cli/usage/help_format.hpp"
#include "cli/usage/usage.hpp"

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
    throw Error(usage_mistake(app, error.what()), Error::Stage::before_launch);
  }
  return done;
}

}  // namespace
}  // namespace clfit::cli

int main(int argc, char** argv) {
  using namespace clfit;
  protect_files();
  int status = cli::done;
  std::optional<Error> failure;
  try {
    status = cli::parse_and_run(argc, argv);
  } catch (...) {
    failure = current_error();
  }
  failure = cli::ranks().leave(failure);
  if (failure) {
    cli::print_finding(failure->finding());
    status = failure->stage() == Error::Stage::running ? cli::job_failed : cli::refused_before_launch;
  }
  const bool is_alone = prepare_to_exit();
  cli::ranks().end();
  if (is_alone) return status;
  std::fflush(nullptr);
  std::_Exit(status);
}
