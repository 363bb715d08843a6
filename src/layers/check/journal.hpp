// The file that `clfit check` and the layer in every process share: settings one way, findings the other.
// It is mapped, so whatever a process has found is there when it crashes.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "layers/check/settings.hpp"

namespace clfit::layer {

// The files in a run's folder.
inline constexpr const char* journal_name = "journal";
/// A LineLog of events in Chrome's trace format.
inline constexpr const char* trace_name = "trace";
/// A LineLog of the findings for which the journal has no room.
inline constexpr const char* overflow_name = "overflow";

/// Sums over all processes.
enum class Tally {
  processes,        ///< Those that started the layer, and not their forks.
  ended_processes,  ///< Those of them that got as far as the search for leaks.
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

class Journal {
 public:
  struct Entry {
    Finding finding;
    std::uint64_t count = 0;
  };
  /// Where a finding's repeats are counted.
  using Slot = std::uint32_t;
  static constexpr Slot no_slot = UINT32_MAX;

  static Journal create(const std::string& path, const Settings& settings);
  /// Nothing if there is no journal at `path`.
  static std::optional<Journal> open(const std::string& path);

  [[nodiscard]] const Settings& settings() const;
  /// Returns the total before this addition.
  std::uint64_t count(Tally tally, std::uint64_t amount = 1);
  [[nodiscard]] std::uint64_t total(Tally tally) const;

  /// Counts a finding. Returns its slot, or no_slot if the journal is full, and whether no process has added
  /// one with this key before.
  std::pair<Slot, bool> add(std::uint64_t key, const Finding& finding);
  void repeat(Slot slot);
  /// In the order of their first occurrence.
  [[nodiscard]] std::vector<Entry> entries() const;
  /// The entries that no earlier call on this object has returned.
  std::vector<Entry> take_new_entries();

  /// Records the name of a program that has loaded the layer. The first 256 different names are kept.
  void add_program(std::string_view name);
  [[nodiscard]] std::set<std::string> programs() const;

  /// The command says that it has stopped reading.
  void end_run();
  [[nodiscard]] bool has_run_ended() const;
  /// Whether this process's descriptor 2 is the file that the command had as its standard error.
  [[nodiscard]] bool is_stderr_the_commands() const;

 private:
  struct Layout;
  explicit Journal(void* mapping);
  /// Reads a filled slot, and takes its text from `unread_bytes`.
  [[nodiscard]] Entry entry_at(Slot slot, std::size_t& unread_bytes) const;

  std::shared_ptr<Layout> shared_;
  std::vector<bool> is_taken_;  ///< By slot.
  std::size_t untaken_text_bytes_;
};

}  // namespace clfit::layer
