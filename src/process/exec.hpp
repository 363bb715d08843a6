// Helpers for starting programs, and for running one to get its output.
#pragma once

#include <string>
#include <vector>

namespace clfit::process {

/// Returns the null-terminated list that exec takes. Its pointers point into `texts`.
std::vector<char*> exec_list(const std::vector<std::string>& texts);

/// The file that exec would run for this name. A name that is not on PATH is returned as it is.
std::string find_program(const std::string& name);

[[noreturn]] void refuse_start(const std::string& program, int error_number);

/// Runs a command with only these environment variables, and returns its standard output. That is empty if it
/// cannot be run.
std::string output_of(const std::vector<std::string>& command,
                      const std::vector<std::string>& variables = {});

}  // namespace clfit::process
