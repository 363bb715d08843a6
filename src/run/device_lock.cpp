#include "run/device_lock.hpp"

#include <utility>

#include "core/error.hpp"
#include "device/runtime_use.hpp"
#include "run/callbacks.hpp"

namespace clfit::run {

void DeviceLock::lock() {
  device::check_may_wait();
  check_callback_may_wait_for(*this);
  std::unique_lock lock(mutex_);
  // A runtime without threads calls an event's callback on the thread that is waiting for it.
  if (holder_ == std::this_thread::get_id()) refuse_use_in_callback();
  changed_.wait(lock, [&] { return !is_held() || is_abandoned_; });
  if (is_abandoned_) refuse_use();
  holder_ = std::this_thread::get_id();
  run_cleanups(lock);
}

bool DeviceLock::try_lock_for(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, patience, [&] { return !is_held() || is_abandoned_; })) return false;
  if (is_abandoned_) refuse_use();
  holder_ = std::this_thread::get_id();
  return true;
}

bool DeviceLock::try_lock() {
  if (device::is_forked_child()) return false;
  const std::lock_guard lock(mutex_);
  if (is_abandoned_ || is_held()) return false;
  holder_ = std::this_thread::get_id();
  return true;
}

void DeviceLock::unlock() {
  if (device::is_forked_child()) return;
  std::unique_lock lock(mutex_);
  run_cleanups(lock);
  holder_ = {};
  changed_.notify_all();
}

void DeviceLock::run_when_free(std::function<void()> cleanup) {
  {
    const std::lock_guard lock(mutex_);
    cleanups_.push_back(std::move(cleanup));
  }
  if (try_lock()) unlock();
}

void DeviceLock::run_cleanups(std::unique_lock<std::mutex>& lock) {
  while (!cleanups_.empty() && !device::is_called_by_runtime()) {
    std::vector<std::function<void()>> cleanups = std::exchange(cleanups_, {});
    lock.unlock();
    for (const auto& cleanup : cleanups) cleanup();
    cleanups.clear();
    lock.lock();
  }
}

void DeviceLock::abandon() {
  const std::lock_guard lock(mutex_);
  is_abandoned_ = true;
  changed_.notify_all();
}

void DeviceLock::refuse_use() const {
  refuse("device-abandoned", device_name_ + " hung in an earlier job, so this engine no longer uses it.",
         "make a new engine, on another device if there is one.");
}

void DeviceLock::refuse_use_in_callback() const {
  refuse(
      "used-in-callback",
      "a callback used the engine of " + device_name_ + ", whose job is waiting for that callback to return.",
      "use the engine once the job has returned, or give the callback an engine of its own.");
}

void keep_for_good(std::shared_ptr<void> object) {
  static auto* const objects = new std::vector<std::shared_ptr<void>>;
  static std::mutex objects_mutex;
  const std::lock_guard lock(objects_mutex);
  objects->push_back(std::move(object));
}

}  // namespace clfit::run
