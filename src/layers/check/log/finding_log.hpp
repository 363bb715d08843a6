// The files that the launcher shares with the layer in every process. They carry the settings to the layer,
// and the findings and the trace back. They are mapped, so whatever a process has found is there when it
// crashes.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "clfit/check.hpp"
#include "clfit/limits.hpp"

namespace clfit::layer {

/// The options of a check. Several processes map them, so they hold no pointers.
struct Settings {
  bool is_deep = false;
  bool has_trace = false;
  bool prints_findings = false;
  bool has_profile = false;  ///< If set, `profile` replaces the limits of every device.
  Limits profile;
  int profile_version = 0;  ///< The profile's OpenCL version, such as 120 for 1.2, or 0 if it is unknown.
  std::uint64_t max_alloc_bytes = 0;  ///< 0 leaves the limit as it is.
  std::uint64_t max_work_group_items = 0;
  std::array<char, 4096> muted_ids{};  ///< Each id stands between two commas.
};

/// Returns 120 for "OpenCL 1.2 ...", and 0 for a text of any other form.
constexpr int opencl_version_number(std::string_view version) {
  if (version.size() < 10 || !version.starts_with("OpenCL ") || version[8] != '.') return 0;
  return (version[7] - '0') * 100 + (version[9] - '0') * 10;
}

// The files in a run's folder.
inline constexpr const char* finding_log_name = "findings";
/// A LineLog of events in Chrome's trace format.
inline constexpr const char* trace_name = "trace";
/// A LineLog of the findings that did not fit into the finding log.
inline constexpr const char* overflow_name = "overflow";

/// Each counter is a sum over all processes.
enum class Counter {
  processes,        ///< The processes that started the layer, without their forks.
  ended_processes,  ///< Those processes that got as far as the search for leaks.
  kernels_without_source,
  unseen_commands,
  unknown_handles,
  unchecked_loaders,
  abandoned_checks,
  lost_errors,
  lost_warnings,
  unprinted_findings,
  lost_trace_events,
  trace_bytes,
  overflow_bytes,
  count
};

class SharedFindingLog {
 public:
  /// Where a finding's repeats are counted.
  using Slot = std::uint32_t;
  static constexpr Slot no_slot = UINT32_MAX;

  static SharedFindingLog create(const std::string& path, const Settings& settings);
  /// Returns nothing if there is no log at `path`.
  static std::optional<SharedFindingLog> open(const std::string& path);

  [[nodiscard]] const Settings& settings() const;
  /// Returns the total before this addition.
  std::uint64_t count(Counter counter, std::uint64_t amount = 1);
  [[nodiscard]] std::uint64_t total(Counter counter) const;

  /// Counts a finding. Returns its slot, or no_slot if the log is full, and whether no process has added
  /// one with this key before.
  std::pair<Slot, bool> add(std::uint64_t key, const Finding& finding);
  void repeat(Slot slot);
  /// Returns the findings in the order of their first occurrence.
  [[nodiscard]] std::vector<CountedFinding> entries() const;
  /// The entries that no earlier call on this object has returned.
  std::vector<CountedFinding> take_new_entries();

  /// Records the name of a program that has loaded the layer. The first 256 different names are kept.
  void add_program(std::string_view name);
  [[nodiscard]] std::set<std::string> programs() const;

  /// Tells the layers that the launcher has stopped reading.
  void end_run();
  [[nodiscard]] bool has_run_ended() const;
  /// Whether this process's descriptor 2 is the standard error on which the launcher printed.
  [[nodiscard]] bool shares_launchers_stderr() const;

 private:
  struct Layout;
  explicit SharedFindingLog(void* mapping);
  /// Reads a filled slot, and takes its text from `unread_bytes`.
  [[nodiscard]] CountedFinding entry_at(Slot slot, std::size_t& unread_bytes) const;

  std::shared_ptr<Layout> shared_;
  std::vector<bool> is_taken_;  ///< It is indexed by slot.
  std::size_t untaken_text_bytes_;
};

/// A file of lines that all processes append to. Each maps a part of the file for itself. So it keeps no
/// descriptor that the program could close and reuse, and a crash loses no line. Calls must not overlap.
class LineLog {
 public:
  /// `size` is the shared counter of the bytes that processes have reserved in this file.
  LineLog(std::string path, SharedFindingLog& finding_log, Counter size)
      : path_(std::move(path)), finding_log_(finding_log), size_(size) {}

  /// Adds `line` and a line break. Returns false if the file cannot take it.
  bool append(std::string_view line);
  /// After fork, the mapped part is still the parent's.
  void leave_part_to_parent() { unused_ = {}; }

 private:
  bool map_part(std::size_t least_bytes);

  std::string path_;
  SharedFindingLog& finding_log_;
  Counter size_;
  std::shared_ptr<void> part_;
  std::span<char> unused_;
};

/// Visits each whole line, without its line break. Each process's lines come in their order.
void read_line_log(const std::string& path, const std::function<void(std::string_view)>& visit);

/// Returns the finding and a line break. Its first words are coloured if standard error is a terminal and
/// NO_COLOR is not set.
std::string for_terminal(const Finding& finding);

/// Writes all of `text`, even if the program has made the stream non-blocking. It gives up on a stream that
/// has no reader.
void print_to_stderr(std::string_view text);

}  // namespace clfit::layer
