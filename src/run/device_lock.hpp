// Taking turns on a device that may hang.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace clfit::run {

/// A mutex whose holder may never come back. It throws where waiting for it, or for its device, would hang.
class DeviceLock {
 public:
  explicit DeviceLock(std::string device_name) : device_name_(std::move(device_name)) {}

  /// Throws "device-abandoned" once the device is, "used-after-fork" in a forked child, and
  /// "used-in-callback" in a callback that the device is waiting for.
  void lock();
  /// For a worker's thread. It throws only "device-abandoned".
  bool try_lock_for(std::chrono::milliseconds patience);
  /// Never throws.
  bool try_lock();
  void unlock();

  /// For destructors, which can neither wait nor throw: runs `cleanup` under the lock, now if the device is
  /// free, and otherwise on the thread that next releases or takes it. `cleanup` may wait for the device. It
  /// is destroyed with the lock if it has not run by then.
  void run_when_free(std::function<void()> cleanup);

  /// Makes every later attempt to take the lock fail, and those that are waiting.
  void abandon();

  [[noreturn]] void refuse_use_in_callback() const;

 private:
  [[noreturn]] void refuse_use() const;
  [[nodiscard]] bool is_held() const { return holder_ != std::thread::id(); }
  /// This thread is the holder. `lock` holds mutex_, except while a cleanup runs.
  void run_cleanups(std::unique_lock<std::mutex>& lock);

  std::string device_name_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::thread::id holder_;
  bool is_abandoned_ = false;
  std::vector<std::function<void()>> cleanups_;
};

/// For what a lost device may yet touch.
void keep_for_good(std::shared_ptr<void> object);

}  // namespace clfit::run
