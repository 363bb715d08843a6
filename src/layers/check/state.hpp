// Everything that the layer knows, under one lock.
#pragma once

#include <unistd.h>

#include <atomic>
#include <mutex>

#include "layers/check/host_memory.hpp"
#include "layers/check/objects.hpp"
#include "layers/check/timeline.hpp"

namespace clfit::layer {

/// Two commands that conflict, unless the earlier is known to be finished by the time the later may start.
struct Suspicion {
  Stamp earlier;
  Clock later;
  Report report;
};

/// The lock is never held during a call into the driver, which may block, or call back.
struct State {
  State(const cl_icd_dispatch& target, Journal run_journal, const std::string& folder);

  std::mutex mutex;
  cl_icd_dispatch driver;  ///< The next layer, or the loader's way to the driver.
  std::atomic<bool> has_further_loaders = false;
  const pid_t first_process = getpid();  ///< The one that started the layer, of which this may be a fork.
  Journal journal;
  const Settings settings = journal.settings();
  Reporter reporter;
  Timeline timeline;
  Objects objects;
  HostMemory host_memory{reporter, settings.is_deep};
  std::vector<Suspicion> suspicions;
  std::map<const void*, std::uint64_t> svm_bytes;  ///< Of each allocation of shared virtual memory.
  std::uint64_t inherited_serial = 0;              ///< Objects up to this one are the parent process's.

  /// Extension functions lead straight to the driver, so once the program has one, the layer misses calls.
  bool misses_objects = false;
  bool misses_commands = false;
  bool has_shared_virtual_memory = false;
  bool has_sub_devices = false;  ///< Drivers differ on whether they belong to their parent device's context.
  bool has_made_context = false;
  std::optional<Report> device_not_found;  ///< Reported if no other device is found either.

  /// The host has learned that these commands are complete.
  void finish(const Clock& clock) {
    clock.mark_finished();
    host_memory.settle();
  }
};

/// It is never destroyed, since programs release objects from their own static destructors.
inline State* the_state = nullptr;
inline State& state() { return *the_state; }

}  // namespace clfit::layer
