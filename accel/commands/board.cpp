#include "accel/commands/board.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <optional>

#include "accel/board/benchmark.hpp"
#include "accel/board/board.hpp"
#include "accel/board/report.hpp"
#include "accel/board/rtl/rtl_units.hpp"
#include "accel/commands/board_client.hpp"
#include "accel/source/source_units.hpp"
#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/printing.hpp"
#include "io/file/claims.hpp"
#include "io/file/output/output_file.hpp"
#include "layers/board/shared/shared_word.hpp"
#include "process/child.hpp"
#include "process/program_files.hpp"
#include "process/signals.hpp"

namespace clfit::accel {
namespace {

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
  // The layer wakes the board. The real driver does not, and polls at twice this period itself.
  constexpr long poll_microseconds = 100;
  const std::byte* const queue = &board.memory().bytes()[firmware::queue_offset];
  const auto index = [&](std::uint32_t offset) {
    return board.memory().word(firmware::queue_offset + offset).load();
  };
  const std::uint32_t sent_count = index(firmware::queue::write_index);
  const std::uint32_t finished_count = index(firmware::queue::read_index);
  const bool has_work = board.advance(/*cycle_limit=*/20'000);
  if (index(firmware::queue::read_index) != finished_count)
    layer::board::wake_on_word(queue + firmware::queue::read_index);
  if (!has_work)
    layer::board::sleep_on_word(queue + firmware::queue::write_index, sent_count, poll_microseconds);
}

ProgramEnding serve_program(Board& board, const BoardClient& client) {
  const process::Child child = client.start();
  for (;; run_board_briefly(board)) {
    if (const auto ending = child.wait_for({})) return *ending;
  }
}

ProgramEnding serve_until_stopped(Board& board, const BoardClient& client) {
  std::cout << client.export_commands() << std::flush;
  std::cerr << "The board is ready for programs that have these variables. Ctrl-C stops it.\n";
  while (board_stop_signal == 0) run_board_briefly(board);
  return {cli::done};
}

MemoryTiming memory_timing_of(const cli::AccelBoardFlags& flags) {
  MemoryTiming timing;
  timing.latency_cycles = flags.memory_latency_cycles.value_or(timing.latency_cycles);
  if (std::string_view size = flags.memory_bandwidth; !size.empty()) {
    if (size.ends_with("/s")) size.remove_suffix(2);
    timing.bytes_per_second = parse_bytes(size, "--memory-bandwidth");
  }
  if (timing.bytes_per_second < 1'000'000) {
    refuse(FindingId::usage, "--memory-bandwidth is less than 1 MB a second.",
           "give the bytes of one second, as in 4GB.");
  }
  return timing;
}

ProgramEnding run_board(const std::string& table_path, const cli::AccelBoardFlags& flags) {
  process::protect_program_files(flags.program);
  // A shell that is set up for a real board would hide the CPU, which the layer needs.
  ::unsetenv("POCL_DEVICES");
  HostUnitTable table = read_table(table_path);
  if (!flags.memory_size.empty()) {
    (table.board.external_bytes != 0 ? table.board.external_bytes : table.board.data_bytes) =
        std::max<std::uint64_t>(64, round_down(parse_bytes(flags.memory_size, "--memory"), 64));
  }
  std::optional<TemporaryBoardFile> temporary;
  for (const std::string& path :
       {flags.memory_path, flags.waveform_path, flags.trace_path, flags.report_path})
    claim_output(path);
  BoardOptions options{.memory_path = flags.memory_path,
                       .timeline_path = flags.trace_path,
                       .memory_timing = memory_timing_of(flags)};
  SourceUnits source({flags.sources, flags.defines, flags.include_folders}, table,
                     own_folder() / "source-runner");
  if (!flags.sources.empty()) options.observer = &source;
  // A build may take a while, so it comes while Ctrl-C still ends this process.
  RtlUnits rtl(flags.rtl_places, table, flags.waveform_path);
  options.waveform = rtl.waveform();
  flags.program.empty() ? catch_board_stop_signals() : process::block_all_signals();
  if (options.memory_path.empty()) options.memory_path = temporary.emplace().path();
  std::optional<io::OutputFile> report;
  if (!flags.report_path.empty()) report.emplace(flags.report_path);
  const BoardClient client(table, options.memory_path, flags);

  const process::OutputWatch outputs({flags.report_path, flags.waveform_path, flags.trace_path});
  const auto make_unit = [&](const UnitSetup& setup) {
    const bool has_verilog = !flags.rtl_places.empty() && rtl.has(setup.kernel_index);
    return source.has(setup.kernel_index) && !has_verilog ? source.make(setup, options.memory_path)
                                                          : source.watch(setup, rtl.make(setup));
  };
  Board board(std::move(table), make_unit, options);
  require_known_local_sizes(board.table());
  ProgramEnding ending =
      flags.program.empty() ? serve_until_stopped(board, client) : serve_program(board, client);
  // A program may end on seeing its last signal, a moment before the firmware retires the packet.
  board.advance(/*cycle_limit=*/1000);

  Activity activity = board.activity();
  if (activity.packet_count != 0 && !flags.quiet)
    std::cerr << activity_text(activity) << rtl.summary() << source.summary();
  std::vector<Finding> findings = client.findings(board.driver_has_connected(), activity.packet_count != 0);
  findings.insert(findings.end(), source.findings().begin(), source.findings().end());
  for (const Finding& finding : findings)
    finding.severity == Severity::error ? activity.errors.push_back(finding) : cli::print_finding(finding);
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

}  // namespace

void add_board_callbacks(CLI::App& accel, cli::AccelFlags& flags) {
  accel.get_subcommand("bench")->callback([] { cli::write_standard_output(benchmark_report()); });
  CLI::App& board = *accel.get_subcommand("board");
  board.callback([&board, &flags] {
    flags.board.program = cli::program_words(board, *board.get_option("PROGRAM"));
    throw CLI::RuntimeError(end_as(run_board(flags.table_path, flags.board)));
  });
}

}  // namespace clfit::accel
