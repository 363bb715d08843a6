// What the clfit command and its accel program share: parsing, exit statuses and standard output.
#pragma once

#include <string>

#include "clfit/error.hpp"

namespace CLI {
class App;
}

namespace clfit::cli {

/// A command that ends with a status of its own choice throws CLI::RuntimeError(status).
enum ExitStatus {
  done = 0,
  job_failed = 1,
  refused_before_launch = 2,
  check_found_error = 3,
};

/// Parses the command line with the commands that `add_commands` adds, and runs the chosen one's callback.
/// Returns the exit status. Throws for a mistake in the line, and passes on what the callback throws.
int run_command_line(int argc, char** argv, void (*add_commands)(CLI::App&));

/// Prints the failure on standard error, and returns the exit status for it.
int report_failure(const Error& failure);

/// Throws "write-failed" unless all of `text` reaches standard output.
void write_standard_output(const std::string& text);

}  // namespace clfit::cli
