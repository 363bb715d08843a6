// Threads that call into a driver. A driver may never return, so nobody joins them.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <string_view>
#include <utility>

namespace clfit::exec {

/// Opening a device and building kernels get this long however short the timeout is, since compilers are
/// slow.
inline constexpr double least_build_seconds = 10;

/// How long to wait for work that may include a build. It has an upper bound, since the clock overflows on a
/// limit of centuries.
inline double seconds_to_wait(double timeout_seconds) {
  return std::clamp(timeout_seconds, least_build_seconds, 1e9);
}

/// While it is true, the program's exit waits a few seconds for the thread. Clear it for a thread that has
/// hung.
using WaitAtExit = std::shared_ptr<std::atomic<bool>>;

/// Runs `body` on a detached thread. `body` must own everything that it uses.
WaitAtExit start_thread(std::function<void()> body);

/// Waits for the threads that have not hung. Returns whether no thread is left at all; otherwise the runtime
/// may still be in use.
bool wait_for_threads(std::chrono::milliseconds patience);

[[noreturn]] void fail_for_timeout(std::string_view action, double seconds);

/// Returns `call()`, or calls `on_timeout` and throws "device-timeout" if that takes longer than
/// `timeout_seconds` and least_build_seconds. Zero means no limit. `action` completes "the device did not
/// ...". `call` may go on running afterwards, so it must own everything that it uses.
template <class Call>
auto within_timeout(double timeout_seconds, std::string_view action, Call call,
                    const std::function<void()>& on_timeout = {}) {
  if (!(timeout_seconds > 0)) return call();
  const auto task = std::make_shared<std::packaged_task<decltype(call())()>>(std::move(call));
  auto result = task->get_future();
  const WaitAtExit wait_at_exit = start_thread([task] { (*task)(); });
  const double seconds = seconds_to_wait(timeout_seconds);
  if (result.wait_for(std::chrono::duration<double>(seconds)) == std::future_status::ready)
    return result.get();
  *wait_at_exit = false;
  if (on_timeout) on_timeout();
  fail_for_timeout(action, seconds);
}

}  // namespace clfit::exec
