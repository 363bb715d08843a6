#include "accel/commands/board.hpp"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <map>
#include <optional>

#include "accel/board/benchmark.hpp"
#include "accel/board/board.hpp"
#include "accel/board/report.hpp"
#include "accel/board/rtl/rtl_units.hpp"
#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/printing.hpp"
#include "io/file/claims.hpp"
#include "io/file/output/output_file.hpp"
#include "process/child.hpp"
#include "process/program_files.hpp"
#include "process/signals.hpp"

namespace clfit::accel {
namespace {

/// This program is in lib/clfit, beside the redirecting library and the signal witness.
std::filesystem::path own_folder() { return std::filesystem::read_symlink("/proc/self/exe").parent_path(); }

std::string library_path(const std::filesystem::path& library, std::string_view fix) {
  std::error_code error;
  std::string path = std::filesystem::absolute(library, error).lexically_normal().string();
  if (!std::filesystem::is_regular_file(path, error)) {
    refuse(FindingId::cannot_start_client, fmt::format("there is no library at {}.", path), std::string(fix));
  }
  return path;
}

/// The loader splits LD_PRELOAD at spaces and colons, and would skip the parts with only a warning.
std::string preloadable(const std::string& path) {
  if (path.find_first_of(": ") != std::string::npos) {
    refuse(FindingId::cannot_start_client,
           fmt::format("LD_PRELOAD cannot hold \"{}\", which has a space or a colon.", path),
           "move it to a folder whose path has neither.");
  }
  return path;
}

using Variables = std::map<std::string, std::string>;

/// The variables that lead a program to the board whose memory is `board_file`. `pocl_library` may be empty
/// if the program finds a PoCL with the almaif driver by itself.
Variables client_environment(const HostUnitTable& table, const std::filesystem::path& board_file,
                             const std::filesystem::path& pocl_library) {
  Variables environment{{"CLFIT_BOARD_FILE", std::filesystem::absolute(board_file).string()},
                        {"POCL_DEVICES", "almaif"},
                        {"POCL_ALMAIF0_PARAMETERS", driver_parameters(table)}};
  std::string& preload = environment["LD_PRELOAD"];
  preload = preloadable(library_path(own_folder() / CLFIT_MEMORY_REDIRECT, "build or install clfit again."));
  if (!pocl_library.empty()) {
    const std::string pocl =
        library_path(pocl_library, "give the libpocl.so of a PoCL that has the almaif driver.");
    // A PoCL that was built without ICD support stands in for the loader, and is named like it.
    if (pocl_library.filename().string().starts_with("libOpenCL")) {
      preload += ":" + preloadable(pocl);
    } else {
      environment["OCL_ICD_VENDORS"] = pocl;
    }
  }
  if (const char* earlier = std::getenv("LD_PRELOAD"); earlier != nullptr && *earlier != '\0') {
    preload += fmt::format(":{}", earlier);
  }
  return environment;
}

/// Permanently drops CAP_SYS_RAWIO, which Linux demands for opening /dev/mem. A client then cannot reach real
/// memory even if the redirecting library fails to load. It is safe after fork; if it returns false, errno
/// says why.
bool drop_raw_memory_capability() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (::syscall(SYS_capget, &header, sets.data()) != 0) return false;
  auto& [effective, permitted, inheritable] = sets[CAP_TO_INDEX(CAP_SYS_RAWIO)];
  for (std::uint32_t* set : {&effective, &permitted, &inheritable}) *set &= ~CAP_TO_MASK(CAP_SYS_RAWIO);
  // This fails unless we are root, and only root could regain the capability.
  ::prctl(PR_CAPBSET_DROP, CAP_SYS_RAWIO, 0, 0, 0);
  return ::syscall(SYS_capset, &header, sets.data()) == 0 && ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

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
  HostUnitTable table = read_table(table_path);
  if (!flags.memory_size.empty())
    table.board.data_bytes = round_down(parse_bytes(flags.memory_size, "--memory"), 64);
  std::optional<TemporaryBoardFile> temporary;
  for (const std::string& path :
       {flags.memory_path, flags.waveform_path, flags.trace_path, flags.report_path})
    claim_output(path);
  BoardOptions options{.memory_path = flags.memory_path,
                       .timeline_path = flags.trace_path,
                       .memory_timing = memory_timing_of(flags)};
  // A build may take a while, so it comes while Ctrl-C still ends this process.
  RtlUnits rtl(flags.rtl_places, table, flags.waveform_path);
  options.waveform = rtl.waveform();
  flags.program.empty() ? catch_board_stop_signals() : process::block_all_signals();
  if (options.memory_path.empty()) options.memory_path = temporary.emplace().path();
  std::optional<io::OutputFile> report;
  if (!flags.report_path.empty()) report.emplace(flags.report_path);
  const Variables environment = client_environment(table, options.memory_path, flags.pocl);

  const process::OutputWatch outputs({flags.report_path, flags.waveform_path, flags.trace_path});
  Board board(
      std::move(table), [&](const UnitSetup& setup) { return rtl.make(setup); }, options);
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
