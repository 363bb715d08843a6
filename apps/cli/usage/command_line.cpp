#include "cli/usage/command_line.hpp"

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "clfit/version.hpp"
#include "cli/findings.hpp"
#include "cli/usage/help_format.hpp"
#include "cli/usage/mistakes.hpp"

namespace clfit::cli {
namespace {

/// An unset shell variable gives an empty name, which would otherwise pass for a file that was not asked for.
void reject_empty_file_names(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) {
    if (option->get_type_name() != "FILE") continue;
    option->check([](const std::string& name) { return name.empty() ? "the file's name is empty" : ""; });
  }
  for (CLI::App* command : app.get_subcommands({})) reject_empty_file_names(*command);
}

}  // namespace

int run_command_line(int argc, char** argv, void (*add_commands)(CLI::App&)) {
  CLI::App app("Runs OpenCL kernels on data of any size, on any device.", "clfit");
  app.set_version_flag("--version", version_string);
  app.formatter(std::make_shared<HelpFormat>());
  app.require_subcommand(1);
  add_commands(app);
  reject_empty_file_names(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::RuntimeError& exit) {
    return exit.get_exit_code();
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    reject_command_line(app, error.what());
  }
  return done;
}

int report_failure(const Error& failure) {
  print_finding(failure.finding());
  return failure.stage() == Error::Stage::running ? job_failed : refused_before_launch;
}

void write_standard_output(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  throw Error({std::string(to_string(FindingId::write_failed)), Severity::error,
               fmt::format("standard output could not be written: {}.", std::strerror(errno)),
               "free some space, or redirect it elsewhere."},
              Error::Stage::running);
}

}  // namespace clfit::cli
