// The subcommands that run the simulated board.
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <optional>

#include "accel/board/benchmark/benchmark.hpp"
#include "accel/board/board.hpp"
#include "accel/board/client/client.hpp"
#include "accel/commands/commands.hpp"
#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "cli/findings.hpp"
#include "cli/usage/command_line.hpp"
#include "io/file/claims.hpp"
#include "io/file/output/output_file.hpp"
#include "process/program_files.hpp"
#include "process/signals.hpp"

namespace clfit::accel {

// The build defines this, as the redirecting library's file name, only if it has the simulated board.
#ifdef CLFIT_MEMORY_REDIRECT

namespace {

/// This program is in lib/clfit, beside the redirecting library and the signal witness.
std::filesystem::path own_folder() { return std::filesystem::read_symlink("/proc/self/exe").parent_path(); }

volatile std::sig_atomic_t board_stop_signal = 0;

void catch_board_stop_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, [](int caught) { board_stop_signal = caught; }) == SIG_IGN && number == SIGHUP) {
      std::signal(number, SIG_IGN);
    }
  }
}

/// Holds the board's memory if the user names no file for it.
class TemporaryBoardFile {
 public:
  TemporaryBoardFile()
      : path_((std::filesystem::temp_directory_path(error_) / "clfit-board-XXXXXX").string()) {
    if (!error_ && io::Descriptor(::mkstemp(path_.data())).is_open()) return;
    refuse(FindingId::bad_board_file, "no temporary file could be made for the board's memory.",
           "name one with --file, or set TMPDIR.");
  }
  TemporaryBoardFile(const TemporaryBoardFile&) = delete;
  TemporaryBoardFile& operator=(const TemporaryBoardFile&) = delete;
  ~TemporaryBoardFile() { ::unlink(path_.c_str()); }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::error_code error_;
  std::string path_;
};

void run_board_briefly(Board& board) {
  if (!board.advance(/*cycle_limit=*/20'000)) ::usleep(100);
}

ProgramEnding serve_program(Board& board, const std::vector<std::string>& words,
                            const Variables& environment) {
  process::Program program{.words = words, .prepare = drop_raw_memory_capability};
  for (const auto& [name, value] : environment) program.environment.set(name, value);
  const process::Child child(program, own_folder());
  for (;; run_board_briefly(board)) {
    if (const auto ending = child.wait_for({})) return *ending;
  }
}

ProgramEnding serve_until_stopped(Board& board, const Variables& environment) {
  for (const auto& [name, value] : environment) {
    std::cout << "export " << name << "='";
    for (const char letter : value) std::cout << (letter == '\'' ? "'\\''" : std::string(1, letter));
    std::cout << "'\n";
  }
  std::cout.flush();
  std::cerr << "The board is ready for programs that have these variables. Ctrl-C stops it.\n";
  while (board_stop_signal == 0) run_board_briefly(board);
  return {cli::done};
}

}  // namespace

ProgramEnding run_board(const std::string& table_path, const cli::AccelBoardFlags& flags) {
  process::protect_program_files(flags.program);
  HostUnitTable table = read_unit_table(table_path);
  if (!flags.memory_size.empty())
    table.board.data_bytes = round_down(parse_bytes(flags.memory_size, "--memory"), 64);
  flags.program.empty() ? catch_board_stop_signals() : process::block_all_signals();
  std::optional<TemporaryBoardFile> temporary;
  for (const std::string& path :
       {flags.memory_path, flags.waveform_path, flags.trace_path, flags.report_path})
    io::claim_output(path);
  BoardFiles files{flags.memory_path, flags.waveform_path, flags.trace_path};
  if (files.memory.empty()) files.memory = temporary.emplace().path();
  std::optional<io::OutputFile> report;
  if (!flags.report_path.empty()) report.emplace(flags.report_path);
  const Variables environment =
      client_environment(table, files.memory, own_folder() / CLFIT_MEMORY_REDIRECT, flags.pocl);

  const process::OutputWatch outputs({flags.report_path, files.waveform, files.timeline});
  Board board(std::move(table), files);
  ProgramEnding ending = flags.program.empty() ? serve_until_stopped(board, environment)
                                               : serve_program(board, flags.program, environment);
  // A program may end on seeing its last signal, a moment before the firmware retires the packet.
  board.advance(/*cycle_limit=*/1000);

  const Activity activity = board.activity();
  if (!board.driver_has_connected()) {
    cli::print_finding(make_finding(
        FindingId::accel_no_driver, Severity::warning, "no almaif driver connected to the board.",
        "name the library of a PoCL 6.0 that has one, with --pocl or CLFIT_ALMAIF_OPENCL."));
  } else if (!flags.quiet) {
    std::cerr << activity_text(activity);
  }
  for (const Finding& error : activity.errors) cli::print_finding(error);
  outputs.require_unused();
  board.commit_files();
  if (report) {
    report->write(activity_json(activity));
    report->commit();
  }
  if (ending.status == cli::done && !activity.errors.empty()) ending.status = cli::job_failed;
  return ending;
}

void run_bench() { cli::write_standard_output(benchmark_report()); }

#else

namespace {

[[noreturn]] void refuse_missing_board() {
  refuse(FindingId::left_out, "this clfit was built without the simulated board.",
         "install verilator and gcc-riscv64-unknown-elf, then configure and build again.");
}

}  // namespace

ProgramEnding run_board(const std::string& /*table_path*/, const cli::AccelBoardFlags& /*flags*/) {
  refuse_missing_board();
}

void run_bench() { refuse_missing_board(); }

#endif

}  // namespace clfit::accel
