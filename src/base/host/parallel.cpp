#include "base/host/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace clfit {

std::size_t host_thread_count() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return std::max(1, CPU_COUNT(&allowed));
  return std::max(1U, std::thread::hardware_concurrency());
}

void parallel_for(std::size_t task_count, const std::function<void(std::size_t)>& task) {
  std::atomic<std::size_t> next_task = 0;
  std::mutex failure_mutex;
  std::size_t failed_task = task_count;
  std::exception_ptr failure;
  const auto work = [&] {
    for (std::size_t index = next_task++; index < task_count; index = next_task++) {
      try {
        task(index);
      } catch (...) {
        next_task = task_count;
        const std::lock_guard lock(failure_mutex);
        if (index < failed_task) {
          failed_task = index;
          failure = std::current_exception();
        }
      }
    }
  };
  {
    const std::size_t thread_count = task_count > 1 ? std::min(task_count, host_thread_count()) : 1;
    std::vector<std::jthread> others;
    try {
      while (others.size() + 1 < thread_count) others.emplace_back(work);
    } catch (const std::system_error&) {
      // No more threads can be started, so those that did start share the tasks.
    }
    work();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace clfit
