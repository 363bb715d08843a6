// Taking turns on a device that may hang.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace clfit::exec {

/// A mutex whose holder may never come back. It throws where waiting for it, or for its device, would hang.
class DeviceLock {
 public:
  /// Lives while a job on this device is calling the user's code, which cannot wait for the device.
  class Callback {
   public:
    explicit Callback(DeviceLock& device);
    Callback(const Callback&) = delete;
    Callback& operator=(const Callback&) = delete;
    ~Callback();

   private:
    DeviceLock& device_;
  };

  /// A callback may be waiting for the very thread that waits for the device, and nothing shows whether it
  /// is. So that thread gives up after this long.
  static constexpr std::chrono::seconds longest_awaited_callback{3};

  explicit DeviceLock(std::string device_name) : device_name_(std::move(device_name)) {}

  /// Throws "device-abandoned" after abandon(), "used-after-fork" in a forked child, and
  /// "used-in-callback" in a callback that the device is waiting for, or once it has waited too long for one.
  void lock();
  /// Workers take the lock this way, so that they notice when their job ends. It throws only
  /// "device-abandoned".
  bool try_lock_for(std::chrono::milliseconds patience);
  /// This never throws.
  bool try_lock();
  void unlock();

  /// For destructors, which can neither wait nor throw: runs `cleanup` under the lock, now if the device is
  /// free, and otherwise on the thread that next releases or takes it. `cleanup` may wait for the device. It
  /// is destroyed with the lock if it has not run by then.
  void run_when_free(std::function<void()> cleanup);

  /// Makes every attempt to take the lock fail from now on, including those that are already waiting.
  void abandon();
  /// If `holder` has the lock, a thread that finds it still held at `deadline` abandons the device.
  void set_deadline(std::thread::id holder, std::chrono::steady_clock::time_point deadline);
  [[nodiscard]] bool is_abandoned();

 private:
  /// Throws if a callback that was running at `waiting_since` or began later has kept this thread waiting too
  /// long.
  void check_callbacks_return(std::chrono::steady_clock::time_point waiting_since) const;
  /// Abandons the device if its holder has missed a deadline.
  void abandon_if_overdue();
  [[nodiscard]] bool is_free_or_abandoned();
  /// Makes this thread the holder, or throws if the device is abandoned.
  void take();
  /// This thread is the holder. `lock` holds mutex_, except while a cleanup runs.
  void run_cleanups(std::unique_lock<std::mutex>& lock);

  std::string device_name_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::thread::id holder_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  std::map<std::thread::id, std::chrono::steady_clock::time_point> callback_starts_;
  bool is_abandoned_ = false;
  std::vector<std::function<void()>> cleanups_;
};

}  // namespace clfit::exec
