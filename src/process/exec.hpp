// What every way of starting a program needs, and the way to run one for its output.
#pragma once

#include <string>
#include <vector>

namespace clfit::process {

/// The list that exec takes. It refers to `texts`.
std::vector<char*> exec_list(const std::vector<std::string>& texts);

/// The file that exec would run for this name. A name that is not on PATH is returned as it is.
std::string find_program(const std::string& name);

[[noreturn]] void refuse_start(const std::string& program, int error_number);

/// What a command prints when it has only these variables; nothing if it cannot be run.
std::string output_of(const std::vector<std::string>& command,
                      const std::vector<std::string>& variables = {});

}  // namespace clfit::process
