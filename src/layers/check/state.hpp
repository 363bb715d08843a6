// Everything that the layer knows, under one lock.
#pragma once

#include <unistd.h>

#include <atomic>
#include <mutex>

#include "layers/check/reporting/timeline.hpp"
#include "layers/check/tracking/host_memory.hpp"
#include "layers/check/tracking/records.hpp"

namespace clfit::layer {

/// Two commands that conflict, unless the earlier is known to be finished by the time the later may start.
struct PossibleRace {
  Stamp earlier;
  Clock later;
  FindingAtSite report;
};

/// The state of the layer in one process. Its lock is never held during a call into the driver, which may
/// block, or call back.
struct State {
  State(const cl_icd_dispatch& target, SharedFindingLog run_log, const std::string& folder);

  std::mutex mutex;
  cl_icd_dispatch next_table;  ///< Hooks forward the program's calls here: to the next layer, or the loader.
  std::atomic<bool> has_further_loaders = false;
  const pid_t first_process = getpid();  ///< The process that started the layer, of which this may be a fork.
  SharedFindingLog finding_log;
  const Settings settings = finding_log.settings();
  Reporter reporter;
  Timeline timeline;
  Objects objects;
  HostMemory host_memory{reporter, settings.is_deep};
  std::vector<PossibleRace> possible_races;
  std::map<const void*, std::uint64_t> svm_bytes;  ///< The size of each allocation of shared virtual memory.
  std::uint64_t inherited_serial = 0;  ///< Objects up to this serial number belong to the parent process.

  /// Extension functions lead straight to the driver, so once the program has one, the layer misses calls.
  bool misses_objects = false;
  bool misses_commands = false;
  bool has_shared_virtual_memory = false;
  bool has_sub_devices = false;  ///< Drivers differ on whether they belong to their parent device's context.
  bool has_made_context = false;
  std::optional<FindingAtSite> device_not_found;  ///< Reported if no other device is found either.

  /// Records that the host has learned that these commands are complete.
  void finish(const Clock& clock) {
    clock.mark_finished();
    host_memory.settle();
  }
};

/// It is never destroyed, since programs release objects from their own static destructors.
inline State* the_state = nullptr;
inline State& state() { return *the_state; }

}  // namespace clfit::layer
