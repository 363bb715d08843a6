#include "base/host/parallel.hpp"

#include <emmintrin.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"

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

void parallel_for_blocks(const Interval& range, std::uint64_t block_size,
                         const std::function<void(Interval)>& task) {
  parallel_for(divide_up(range.size(), block_size), [&](std::size_t block) {
    const std::uint64_t begin = range.begin + block * block_size;
    task({begin, std::min(begin + block_size, range.end)});
  });
}

void copy_past_cache(std::byte* to, std::span<const std::byte> from) {
  std::size_t done_bytes = 0;
#if defined(__SSE2__)
  constexpr std::size_t line_bytes = 64;
  constexpr std::size_t line_parts = line_bytes / sizeof(__m128i);
  // The processor's own prefetching stops at the end of each page.
  constexpr std::size_t prefetched_bytes = 4_KiB;
  done_bytes = std::min(from.size(), -reinterpret_cast<std::uintptr_t>(to) % line_bytes);
  std::copy_n(from.begin(), done_bytes, to);
  for (; done_bytes + line_bytes <= from.size(); done_bytes += line_bytes) {
    __builtin_prefetch(&from[std::min(done_bytes + prefetched_bytes, from.size() - 1)], 0, 2);
    __m128i line[line_parts];
    for (std::size_t part = 0; part < line_parts; ++part)
      line[part] = _mm_loadu_si128(reinterpret_cast<const __m128i*>(&from[done_bytes]) + part);
    for (std::size_t part = 0; part < line_parts; ++part)
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + done_bytes) + part, line[part]);
  }
  _mm_sfence();
#endif
  std::ranges::copy(from.subspan(done_bytes), to + done_bytes);
}

void copy_on_several_cores(std::byte* to, std::span<const std::byte> from) {
  constexpr std::size_t most_threads = 8;
  const std::size_t part_bytes = std::max<std::size_t>(divide_up(from.size(), most_threads), 2_MiB);
  parallel_for_blocks({0, from.size()}, part_bytes, [&](Interval part) {
    copy_past_cache(to + part.begin, from.subspan(part.begin, part.size()));
  });
}

}  // namespace clfit
