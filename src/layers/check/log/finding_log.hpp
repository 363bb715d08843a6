// The file that the launcher shares with the layer in every process. It carries the settings to the layer,
// and the findings back. It is mapped, so whatever a process has found is there when it crashes.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "clfit/check.hpp"
#include "layers/check/log/settings.hpp"

namespace clfit::layer {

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

}  // namespace clfit::layer
