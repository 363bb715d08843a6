// What the copies of an Engine share.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <typeindex>
#include <vector>

#include "clfit/engine.hpp"
#include "device/device.hpp"
#include "device/program/programs.hpp"
#include "exec/device_lock.hpp"
#include "exec/enqueued_check.hpp"
#include "exec/schedule/coordinator.hpp"
#include "memory/buffer_pool.hpp"
#include "memory/stager.hpp"
#include "model/budget.hpp"

namespace clfit::detail {

/// Decides when transfers go through pinned memory.
struct StagingPolicy {
  /// Pinning its memory takes as long as moving this much without it, so the first jobs go without.
  std::uint64_t bytes_until_worthwhile = unlimited;
  /// Steps that move less than this on average would only wait for its threads to wake.
  std::uint64_t least_step_bytes = 0;
};

/// One opened device, with its programs and memory.
struct DeviceState {
  DeviceState(device::Device opened, EngineOptions engine_options);

  /// Whether windows of host arrays are used where they are, as far as that is safe.
  [[nodiscard]] bool works_in_host_memory() const {
    return device.info.limits.shares_host_memory && options.transfer == Transfer::automatic;
  }

  /// Frees the windows of that content that are kept on the device: now if the device is free, and otherwise
  /// before its next job. It never waits for the device.
  void forget_soon(memory::ContentId content);
  /// The caller holds the mutex.
  void forget_stale_contents();

  // A traced job needs queues that record times, which slow every launch a little. So unless the engine's
  // options ask for a trace, such a job gets queues of its own. The caller holds the mutex.
  const device::Device& queues_for(bool traces);
  memory::Stager& stager_for(bool traces);

  const EngineOptions options;
  device::Device device;

  plan::Budget budget;
  device::Programs programs;
  memory::BufferPool memory;
  StagingPolicy staging;
  memory::Stager stager;
  exec::UnreadChecks unread_checks;
  /// Guards the members from `budget` on, the attachments, and the order of commands on the queues. It comes
  /// after `memory` because its cleanups hold buffers.
  exec::DeviceLock mutex;

  /// What a higher module keeps for this device: one object of each type, made from this state on first use.
  template <class Attachment>
  Attachment& attachment() {
    std::shared_ptr<void>& slot = attachments_[typeid(Attachment)];
    if (!slot) slot = std::make_shared<Attachment>(*this);
    return *static_cast<Attachment*>(slot.get());
  }

 private:
  std::optional<device::Device> timed_device_;
  std::optional<memory::Stager> timed_stager_;
  std::mutex stale_mutex_;
  std::vector<memory::ContentId> stale_contents_;
  std::map<std::type_index, std::shared_ptr<void>> attachments_;
};

/// What the copies of an Engine share. It does not change once the engine is made.
struct EngineState {
  /// The first device, which is the strongest.
  std::shared_ptr<DeviceState> device;
  /// Zero, unless this engine is one of another's `peers`.
  std::size_t device_index = 0;
  /// An engine for each further device.
  std::vector<Engine> peers;
  /// One for each device that is left out.
  std::vector<Finding> warnings;
  /// Set if several ranks share the engine's jobs.
  std::shared_ptr<exec::PieceCoordinator> coordinator;
};

}  // namespace clfit::detail

namespace clfit {

inline detail::EngineState& engine_state(const Engine& engine) {
  return *detail::Internals::state_of(engine);
}
/// The state of the engine's first device.
inline detail::DeviceState& device_state(const Engine& engine) { return *engine_state(engine).device; }

}  // namespace clfit
