// Host work on several threads.
#pragma once

#include <cstddef>
#include <functional>

namespace clfit {

/// The cores that this process may run on.
std::size_t host_thread_count();

/// Calls task(0) to task(task_count - 1) on up to host_thread_count() threads, starting them in order.
/// After a throw no further task starts, and the exception of the lowest-numbered task is rethrown.
void parallel_for(std::size_t task_count, const std::function<void(std::size_t)>& task);

}  // namespace clfit
