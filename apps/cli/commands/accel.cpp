#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string>
#include <string_view>

#include "cli/commands/commands.hpp"
#include "cli/findings.hpp"
#include "cli/module_folder.hpp"
#include "cli/usage/accel_flags.hpp"

namespace clfit::cli {

void add_accel_command(CLI::App& app) {
  static AccelFlags flags;
  add_accel_flags(app, flags);
}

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

}  // namespace clfit::cli
