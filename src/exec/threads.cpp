#include "exec/threads.hpp"

#include <fmt/format.h>

#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <list>
#include <mutex>
#include <thread>

#include "base/error.hpp"
#include "device/runtime_use.hpp"

namespace clfit::exec {
namespace {

/// The threads that are running. It is never destroyed, since one may outlive main().
struct ThreadRegistry {
  static ThreadRegistry& of_process() {
    static auto* const registry = new ThreadRegistry;
    return *registry;
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::list<WaitAtExit> threads;
};

}  // namespace

WaitAtExit start_thread(std::function<void()> body) {
  // A runtime's own cleanup at exit would crash a thread that is still inside it.
  [[maybe_unused]] static const int registered =
      std::atexit([] { wait_for_threads(std::chrono::seconds(5)); });
  ThreadRegistry& registry = ThreadRegistry::of_process();
  const std::lock_guard lock(registry.mutex);
  std::list entry{std::make_shared<std::atomic<bool>>(true)};
  std::thread([own = std::move(body), &registry, place = entry.begin()]() mutable {
    // A runtime's LLVM replaces the signal stack, which AddressSanitizer frees when the thread ends.
    stack_t signal_stack{};
    sigaltstack(nullptr, &signal_stack);
    own();
    // What the thread owns may call the runtime as it is destroyed.
    own = nullptr;
    sigaltstack(&signal_stack, nullptr);
    const std::lock_guard leaving(registry.mutex);
    registry.threads.erase(place);
    registry.changed.notify_all();
  }).detach();
  registry.threads.splice(registry.threads.end(), entry);
  return registry.threads.back();
}

bool wait_for_threads(std::chrono::milliseconds patience) {
  // In a forked child the threads are the parent's, and one of them may have held the registry's mutex.
  if (device::is_forked_child()) return false;
  ThreadRegistry& registry = ThreadRegistry::of_process();
  std::unique_lock lock(registry.mutex);
  registry.changed.wait_for(lock, patience, [&] {
    return std::ranges::none_of(registry.threads,
                                [](const WaitAtExit& is_awaited) { return is_awaited->load(); });
  });
  return registry.threads.empty();
}

void fail_for_timeout(std::string_view action, double seconds) {
  fail(FindingId::device_timeout,
       fmt::format("the device did not {} within {} s, and is abandoned.", action, seconds),
       {"check the device and its driver, or raise {}.", {{Option::timeout}}});
}

}  // namespace clfit::exec
