#include "run/callbacks.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include "device/runtime_use.hpp"
#include "run/engine_state.hpp"

namespace clfit::run {
namespace {

/// A call of on_progress that has not returned. An engine is known by the lock of its first device.
class RunningCallback {
 public:
  explicit RunningCallback(const DeviceLock& engine) : engine_(&engine), outer_(innermost) {
    const std::lock_guard lock(all().mutex);
    all().callbacks.insert(this);
    innermost = this;
  }
  RunningCallback(const RunningCallback&) = delete;
  RunningCallback& operator=(const RunningCallback&) = delete;

  ~RunningCallback() {
    innermost = outer_;
    if (device::is_forked_child()) return;
    const std::lock_guard lock(all().mutex);
    all().callbacks.erase(this);
  }

  /// Returns false, having noted nothing, if the use would close a circle of waiting.
  bool note_use_of(const DeviceLock& engine) {
    const std::lock_guard lock(all().mutex);
    if (is_awaited_by(&engine)) return false;
    used_engines_.insert(&engine);
    return true;
  }

  /// Null outside callbacks.
  inline static thread_local RunningCallback* innermost = nullptr;

 private:
  struct Registry {
    std::mutex mutex;
    std::set<const RunningCallback*> callbacks;
  };

  /// It is never destroyed, since a job may run while the program exits.
  static Registry& all() {
    static auto* const registry = new Registry;
    return *registry;
  }

  /// The search ends, since no use that closes a circle is ever noted.
  [[nodiscard]] bool is_awaited_by(const DeviceLock* engine) const {
    return engine == engine_ || std::ranges::any_of(all().callbacks, [&](const RunningCallback* other) {
             return other->engine_ == engine &&
                    std::ranges::any_of(other->used_engines_,
                                        [&](const DeviceLock* used) { return is_awaited_by(used); });
           });
  }

  const DeviceLock* engine_;
  RunningCallback* outer_;
  std::set<const DeviceLock*> used_engines_;
};

}  // namespace

void report_progress(const detail::EngineState& engine, std::size_t finished_slices,
                     std::size_t total_slices) {
  if (!engine.options.on_progress) return;
  RunningCallback running(engine.mutex);
  engine.options.on_progress(finished_slices, total_slices);
  device::check_not_forked();
}

void check_callback_may_wait_for(const DeviceLock& device) {
  RunningCallback* const running = RunningCallback::innermost;
  if (running != nullptr && !running->note_use_of(device)) device.refuse_use_in_callback();
}

}  // namespace clfit::run
