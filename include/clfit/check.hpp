// Runs any OpenCL program under clfit's checking layer, and returns what it did wrong.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "clfit/error.hpp"
#include "clfit/limits.hpp"

namespace clfit {

struct CheckOptions {
  /// The folder that holds the checking layer, which is lib/clfit in the prefix where the clfit command is
  /// installed.
  std::filesystem::path module_folder;
  /// Follows more work-items and looks at more data, however slowly.
  bool deep = false;
  /// Judges by this device's limits and OpenCL version, in place of those of the device that runs the
  /// program.
  std::optional<DeviceInfo> like;
  /// Each of these two replaces one limit, of the real device or of `like`, unless it is zero.
  std::uint64_t max_alloc_bytes = 0;
  std::uint64_t max_work_group_items = 0;
  /// Findings with these ids are left out.
  std::vector<std::string> muted_ids;
  /// If this is not empty, check_json() of the result is written there.
  std::filesystem::path json_file;
  /// If this is not empty, the program's calls and the times of its commands are written there, for Perfetto.
  std::filesystem::path trace_file;
  /// Prints each finding on standard error as it occurs, and a summary at the end.
  bool print = false;
  /// Makes this process a transparent wrapper of the program, as the clfit command is: it forwards signals,
  /// stops and continues with the program, and waits two seconds for the program's orphans. The process must
  /// have no other threads and should then end, since its signals stay blocked and it gives up every
  /// inherited descriptor but standard error.
  bool wrap = false;
};

/// How a program ended.
struct ProgramEnding {
  int status = 0;         ///< The status as a shell gives it, which is 128 + n for signal n.
  int signal_number = 0;  ///< It is zero if the program exited.
  /// Whether the signal was meant for the wrapper or its whole process group, as that of Ctrl-C is. Only a
  /// wrapper can tell.
  bool was_interrupted = false;
};

struct CountedFinding {
  Finding finding;
  std::uint64_t count = 0;  ///< How often it occurred at the same line, in all processes together.
};

struct CheckResult {
  ProgramEnding ending;
  /// The names of the programs that loaded the layer. If there is none, the last finding is
  /// "layer-not-loaded".
  std::vector<std::string> checked_programs;
  /// The first 4096 different findings, in the order of their first occurrence.
  std::vector<CountedFinding> findings;
  /// Each note says what was not checked or not kept, and why.
  std::vector<std::string> notes;
  /// These two count different findings, including those beyond the list's limit.
  std::uint64_t error_count = 0;
  std::uint64_t warning_count = 0;
};

/// Runs `command`, which is a program and its arguments, and waits for it. The program inherits this
/// process's environment and descriptors. Its failure or crash is part of the result; this throws only if it
/// cannot be started, an option is wrong, or an output cannot be written.
CheckResult check_program(const std::vector<std::string>& command, const CheckOptions& options);

/// The result as JSON, with the keys that docs/check.md lists.
std::string check_json(const CheckResult& result);

/// For a wrapper: ends this process by the signal that ended the program, if one did, and otherwise returns
/// the status to exit with. A signal runs no destructors, so call it last.
[[nodiscard]] int end_as(const ProgramEnding& ending);

}  // namespace clfit
