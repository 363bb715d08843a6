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
  cl_icd_dispatch next_table;  ///< Hooks forward the program's calls here: to the next layer, or the loader.
  SharedFindingLog finding_log;
  const std::string run_folder;

  std::mutex mutex;
  std::atomic<bool> has_further_loaders = false;
  const pid_t first_process = getpid();  ///< The process that started the layer, of which this may be a fork.
  const Settings settings = finding_log.settings();
  Reporter reporter{finding_log, run_folder};
  Timeline timeline{finding_log, run_folder};
  Objects objects;
  HostMemory host_memory;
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

/// Returns the record of a live object of that kind, or null.
template <class Record>
std::shared_ptr<Record> find_record(const void* handle) {
  return state().objects.find<Record>(handle);
}

}  // namespace clfit::layer
