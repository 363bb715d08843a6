#include <CLI/CLI.hpp>

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <memory>

#include "accel/board/benchmark/benchmark.hpp"
#include "accel/board/board.hpp"
#include "accel/board/client/client.hpp"
#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "cli/accel_command.hpp"
#include "cli/file_names.hpp"
#include "cli/module_folder.hpp"
#include "cli/print_result.hpp"
#include "cli/program_command.hpp"
#include "io/file/error.hpp"
#include "io/file/output/output_file.hpp"
#include "process/child.hpp"
#include "process/signals.hpp"

namespace clfit::cli {
namespace {

struct BoardOptions {
  std::string table;
  std::string memory_size;
  std::string pocl;
  std::filesystem::path report;
  accel::BoardFiles files;
  std::vector<std::string> command;
  bool quiet = false;
};

#ifdef CLFIT_MEMORY_REDIRECT

volatile std::sig_atomic_t board_stop_signal = 0;

void catch_board_stop_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, [](int caught) { board_stop_signal = caught; }) == SIG_IGN && number == SIGHUP) {
      std::signal(number, SIG_IGN);
    }
  }
}

/// The board's memory where the user names no file for it.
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

void run_board_briefly(accel::Board& board) {
  if (!board.advance(/*cycle_limit=*/20'000)) ::usleep(100);
}

process::Ending serve_program(accel::Board& board, const std::vector<std::string>& words,
                              const accel::Variables& environment) {
  process::Program program{.words = words, .prepare = accel::drop_raw_memory_capability};
  for (const auto& [name, value] : environment) program.environment.set(name, value);
  const process::Child child(program, module_folder());
  for (;; run_board_briefly(board)) {
    if (const auto ending = child.wait_for({})) return *ending;
  }
}

process::Ending serve_until_stopped(accel::Board& board, const accel::Variables& environment) {
  for (const auto& [name, value] : environment) {
    std::cout << "export " << name << "='";
    for (const char letter : value) std::cout << (letter == '\'' ? "'\\''" : std::string(1, letter));
    std::cout << "'\n";
  }
  std::cout.flush();
  std::cerr << "The board is ready for programs that have these variables. Ctrl-C stops it.\n";
  while (board_stop_signal == 0) run_board_briefly(board);
  return {done};
}

process::Ending run_accel_board(BoardOptions options) {
  protect_program_files(options.command);
  accel::HostUnitTable table = read_unit_table(options.table);
  if (!options.memory_size.empty())
    table.board.data_bytes = round_down(parse_bytes(options.memory_size, "--memory"), 64);
  options.command.empty() ? catch_board_stop_signals() : process::block_all_signals();
  std::optional<TemporaryBoardFile> temporary;
  check_distinct_outputs(
      {options.files.memory, options.files.waveform, options.files.timeline, options.report});
  if (options.files.memory.empty()) options.files.memory = temporary.emplace().path();
  std::optional<io::OutputFile> report;
  if (!options.report.empty()) report.emplace(options.report);
  const accel::Variables environment = accel::client_environment(
      table, options.files.memory, module_folder() / CLFIT_MEMORY_REDIRECT, options.pocl);

  const OutputWatch outputs({options.report, options.files.waveform, options.files.timeline});
  accel::Board board(std::move(table), options.files);
  process::Ending ending = options.command.empty() ? serve_until_stopped(board, environment)
                                                   : serve_program(board, options.command, environment);
  // A program may end on seeing its last signal, a moment before the firmware retires the packet.
  board.advance(/*cycle_limit=*/1000);

  const accel::Activity activity = board.activity();
  if (!board.driver_has_connected()) {
    std::cerr << to_string(make_finding(
                     FindingId::accel_no_driver, Severity::warning,
                     "no almaif driver connected to the board.",
                     "name the library of a PoCL 6.0 that has one, with --pocl or CLFIT_ALMAIF_OPENCL."))
              << '\n';
  } else if (!options.quiet) {
    std::cerr << accel::activity_text(activity);
  }
  for (const Finding& error : activity.errors) std::cerr << to_string(error) << '\n';
  outputs.require_unused();
  board.commit_files();
  if (report) {
    report->write(accel::activity_json(activity));
    report->commit();
  }
  if (ending.status == done && !activity.errors.empty()) ending.status = job_failed;
  return ending;
}

void run_accel_bench() { print_result(accel::benchmark_report()); }

#else

[[noreturn]] void run_accel_bench() {
  refuse(FindingId::left_out, "this clfit was built without the simulated board.",
         "install verilator and gcc-riscv64-unknown-elf, then configure and build again.");
}

process::Ending run_accel_board(const BoardOptions& /*options*/) { run_accel_bench(); }

#endif

}  // namespace

void add_accel_board_commands(CLI::App& accel) {
  const auto options = std::make_shared<BoardOptions>();
  CLI::App& command =
      *accel.add_subcommand("board", "Simulate a board for an OpenCL program, or until Ctrl-C");
  command.add_option("TABLE", options->table, "The unit table")->required();
  const CLI::Option* program =
      command.add_option("PROGRAM", options->command, "After --, the program and its arguments");
  command.add_option("--pocl", options->pocl, "The library of a PoCL that has the almaif driver")
      ->type_name("FILE")
      ->envname("CLFIT_ALMAIF_OPENCL");
  command.add_option("--memory", options->memory_size, "The size of data memory, if not the table's")
      ->type_name("SIZE");
  command.add_option("--file", options->files.memory, "Keep the board's memory in this file")
      ->type_name("FILE");
  command.add_option("--waveform", options->files.waveform, "Write every unit's signals, as VCD")
      ->type_name("FILE");
  command
      .add_option("--trace", options->files.timeline, "Write a timeline of packets and groups, for Perfetto")
      ->type_name("FILE");
  command.add_option("--report", options->report, "Write cycles and utilisation, as JSON")->type_name("FILE");
  command.add_flag("--quiet", options->quiet, "Print errors only");
  command.callback([options, &command, program] {
    options->command = program_words(command, *program);
    end_as(run_accel_board(*options));
  });

  accel.add_subcommand("bench", "Measure the scheduler on the simulated board")->callback(run_accel_bench);
}

}  // namespace clfit::cli
