#include "exec/device_lock.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "device/runtime_use.hpp"

namespace clfit::exec {

DeviceLock::Callback::Callback(DeviceLock& device) : device_(device) {
  const std::lock_guard lock(device_.mutex_);
  device_.callback_starts_[std::this_thread::get_id()] = std::chrono::steady_clock::now();
}

DeviceLock::Callback::~Callback() {
  if (device::is_forked_child()) return;
  const std::lock_guard lock(device_.mutex_);
  device_.callback_starts_.erase(std::this_thread::get_id());
}

void DeviceLock::check_callbacks_return(std::chrono::steady_clock::time_point waiting_since) const {
  for (const auto& [thread, start] : callback_starts_) {
    if (std::chrono::steady_clock::now() - std::max(start, waiting_since) < longest_awaited_callback)
      continue;
    refuse(FindingId::used_in_callback,
           fmt::format("this thread has waited {} s for one call of on_progress, whose job holds {}. That "
                       "call may be waiting for this thread.",
                       longest_awaited_callback.count(), device_name_),
           "let on_progress return without waiting for a use of its engine, or give this thread an engine of "
           "its own.");
  }
}

void DeviceLock::lock() {
  device::check_may_wait();
  std::unique_lock lock(mutex_);
  // A runtime without threads calls an event's callback on the thread that is waiting for it.
  if (holder_ == std::this_thread::get_id() || callback_starts_.contains(std::this_thread::get_id())) {
    refuse(FindingId::used_in_callback,
           "a callback used the engine of " + device_name_ +
               ", whose job is waiting for that callback to return.",
           "use the engine once the job has returned, or give the callback an engine of its own.");
  }
  if (!is_free_or_abandoned()) {
    const auto waiting_since = std::chrono::steady_clock::now();
    while (!changed_.wait_for(lock, std::chrono::milliseconds(100), [&] { return is_free_or_abandoned(); }))
      check_callbacks_return(waiting_since);
  }
  take();
  run_cleanups(lock);
}

bool DeviceLock::try_lock_for(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, patience, [&] { return is_free_or_abandoned(); })) return false;
  take();
  return true;
}

bool DeviceLock::try_lock() {
  if (device::is_forked_child()) return false;
  const std::lock_guard lock(mutex_);
  if (is_abandoned_ || holder_ != std::thread::id()) return false;
  holder_ = std::this_thread::get_id();
  return true;
}

void DeviceLock::unlock() {
  if (device::is_forked_child()) return;
  std::unique_lock lock(mutex_);
  run_cleanups(lock);
  holder_ = {};
  deadline_.reset();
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
  while (!cleanups_.empty() && !is_abandoned_ && !device::is_called_by_runtime()) {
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

void DeviceLock::set_deadline(std::thread::id holder, std::chrono::steady_clock::time_point deadline) {
  const std::lock_guard lock(mutex_);
  if (holder_ == holder) deadline_ = deadline;
}

bool DeviceLock::is_abandoned() {
  const std::lock_guard lock(mutex_);
  abandon_if_overdue();
  return is_abandoned_;
}

void DeviceLock::abandon_if_overdue() {
  if (deadline_ && std::chrono::steady_clock::now() > *deadline_) is_abandoned_ = true;
}

bool DeviceLock::is_free_or_abandoned() {
  abandon_if_overdue();
  return holder_ == std::thread::id() || is_abandoned_;
}

void DeviceLock::take() {
  if (is_abandoned_) {
    refuse(FindingId::device_abandoned,
           device_name_ + " hung in an earlier job, so this engine no longer uses it.",
           "make a new engine, on another device if there is one.");
  }
  holder_ = std::this_thread::get_id();
}

}  // namespace clfit::exec
