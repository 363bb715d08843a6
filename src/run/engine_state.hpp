// What the copies of an Engine share.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <typeindex>
#include <vector>

#include "clfit/engine.hpp"
#include "device/device.hpp"
#include "device/memory.hpp"
#include "device/pinned.hpp"
#include "device/programs.hpp"
#include "device/stager.hpp"
#include "plan/budget.hpp"
#include "run/device_lock.hpp"
#include "run/ledger.hpp"

namespace clfit::detail {

/// When transfers go through the stager.
struct StagingPolicy {
  /// Pinning its memory takes as long as moving this much without it, so the first jobs go without.
  std::uint64_t bytes_until_worthwhile = unlimited;
  /// Steps that move less than this on average would only wait for its threads to wake.
  std::uint64_t least_step_bytes = 0;
};

/// One device. The strongest of an engine's also holds the others.
struct EngineState {
  /// Opens the selected devices. One that fails to open is left out, if another does.
  static std::shared_ptr<EngineState> open(const EngineOptions& options);
  EngineState(device::Device opened, EngineOptions engine_options);

  /// Between jobs, and if it has peers: leaves them to themselves, and returns their engine.
  Engine withdraw(const Finding& cause);

  /// Whether windows of host arrays are used where they are, as far as that is safe.
  [[nodiscard]] bool works_in_host_memory() const {
    return device.info.limits.shares_host_memory && options.transfer == Transfer::automatic;
  }

  /// Lets the device's kept windows of that content go: now, or when it is next free. Takes no lock for long.
  void forget_soon(device::ContentId content);
  /// The caller holds the mutex.
  void forget_stale_contents();

  const EngineOptions options;
  const device::Device device;
  /// Its place among the engine's devices.
  std::size_t seat = 0;
  std::vector<Engine> peers;
  /// For each device that is left out.
  std::vector<Finding> warnings;
  /// Set before a job whose pieces are shared with other processes or runs.
  std::shared_ptr<run::Ledger> ledger;

  plan::Budget budget;
  device::Programs programs;
  device::Memory memory;
  StagingPolicy staging;
  device::Stager stager;
  device::PinnedPool pinned_pool;
  /// Guards the members from `budget` on, the attachments, and the order of commands on the queues. It comes
  /// after `memory` because its cleanups hold buffers.
  run::DeviceLock mutex;

  /// What a higher floor keeps for this engine: one of each type, made from the engine on first use.
  template <class Attachment>
  Attachment& attachment() {
    std::shared_ptr<void>& slot = attachments_[typeid(Attachment)];
    if (!slot) slot = std::make_shared<Attachment>(*this);
    return *static_cast<Attachment*>(slot.get());
  }

 private:
  std::mutex stale_mutex_;
  std::vector<device::ContentId> stale_contents_;
  std::map<std::type_index, std::shared_ptr<void>> attachments_;
};

}  // namespace clfit::detail
