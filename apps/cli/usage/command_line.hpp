// What the clfit command and its accel program share: parsing, exit statuses and standard output.
#pragma once

#include <CLI/CLI.hpp>

#include <string>
#include <string_view>
#include <vector>

#include "clfit/error.hpp"

namespace clfit::cli {

/// A command that ends with a status of its own choice throws CLI::RuntimeError(status).
enum ExitStatus {
  done = 0,
  job_failed = 1,
  refused_before_launch = 2,
  check_found_error = 3,
};

/// Adds an option that takes one value each time it is given. The help calls that value `placeholder`.
template <class Target>
CLI::Option* add_option(CLI::App& command, const char* name, const char* placeholder, Target& target,
                        const char* help) {
  return command.add_option(name, target, help)->type_name(placeholder)->allow_extra_args(false);
}

/// Parses the command line with the commands that `add_commands` adds, and runs the chosen one's callback.
/// Returns the exit status. Throws for a mistake in the line, and passes on what the callback throws.
int run_command_line(int argc, char** argv, void (*add_commands)(CLI::App&));

/// Prints the failure on standard error, and returns the exit status for it.
int report_failure(const Error& failure);

/// Throws "write-failed" unless all of `text` reaches standard output.
void write_standard_output(const std::string& text);

/// The words that `command` has parsed as `program`, byte for byte as this process got them. The parser's own
/// copies will not do: it takes a word in square brackets for a list. Refuses words that options interrupt.
std::vector<std::string> program_words(const CLI::App& command, const CLI::Option& program);

/// How many letters must be added, removed or replaced to turn `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b);

}  // namespace clfit::cli
