// The program lib/clfit/accel. `clfit accel ...` replaces itself with it, and passes its command line
// unchanged.
#include <sys/prctl.h>
#include <CLI/CLI.hpp>

#include <exception>

#include "accel/commands/commands.hpp"
#include "base/error.hpp"
#include "cli/usage/command_line.hpp"
#include "cli/usage/program_words.hpp"
#include "io/file/protection.hpp"

namespace clfit::accel {
namespace {

void add_commands(CLI::App& app) {
  static cli::AccelFlags flags;
  CLI::App& accel = cli::add_accel_flags(app, flags);
  accel.get_subcommand("table")->callback([] { run_table(flags); });
  accel.get_subcommand("pack")->callback([] { run_pack(flags); });
  accel.get_subcommand("embed")->callback([] { run_embed(flags); });
  accel.get_subcommand("decode")->callback([] { run_decode(flags); });
  accel.get_subcommand("bench")->callback(run_bench);
  CLI::App& board = *accel.get_subcommand("board");
  board.callback([&board] {
    flags.board.program = cli::program_words(board, *board.get_option("PROGRAM"));
    throw CLI::RuntimeError(end_as(run_board(flags.table_path, flags.board)));
  });
}

}  // namespace
}  // namespace clfit::accel

int main(int argc, char** argv) {
  using namespace clfit;
  // The user started clfit, and expects ps and killall to know the process by that name.
  ::prctl(PR_SET_NAME, "clfit", 0, 0, 0);
  io::protect_files();
  try {
    return cli::run_command_line(argc, argv, accel::add_commands);
  } catch (...) {
    return cli::report_failure(error_in(std::current_exception()));
  }
}
