// Host work on several threads, such as copies that are too large for the caches.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "base/region.hpp"

namespace clfit {

/// The cores that this process may run on.
std::size_t host_thread_count();

/// Calls task(0) to task(task_count - 1) on up to host_thread_count() threads, starting them in order.
/// After a throw no further task starts, and the exception of the lowest-numbered task is rethrown.
void parallel_for(std::size_t task_count, const std::function<void(std::size_t)>& task);

/// Calls `task` as parallel_for() does, for each block of `block_size` positions of `range`. The last may be
/// shorter.
void parallel_for_blocks(const Interval& range, std::uint64_t block_size,
                         const std::function<void(Interval)>& task);

/// memcpy that does not read the target into the cache first, which would double the traffic to memory.
void copy_past_cache(std::byte* to, std::span<const std::byte> from);

/// Copies as copy_past_cache() does, on several threads if there is enough to copy.
void copy_on_several_cores(std::byte* to, std::span<const std::byte> from);

}  // namespace clfit
