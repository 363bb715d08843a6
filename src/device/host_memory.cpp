#include "device/runtime_use.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <string_view>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/host/free_memory.hpp"
#include "base/host/parallel.hpp"

namespace clfit::device {
namespace {

/// This much stays free for a runtime's small allocations, and for the code that it generates at a kernel's
/// first launch.
constexpr std::uint64_t launch_reserve_bytes = 32_MiB;
/// Clang takes about this much to load OpenCL C's built-in functions, and keeps it for later programs.
constexpr std::uint64_t compiler_library_bytes = 128_MiB;

/// PoCL allocates 256 MiB to measure a binary, touches little of it, and crashes if it gets none.
constexpr std::uint64_t binary_export_bytes = 256_MiB + launch_reserve_bytes;

std::atomic<std::uint64_t> bytes_kept_by_compilers = 0;

[[noreturn]] void refuse_for_host_memory(std::string_view action, std::uint64_t needed_bytes,
                                         std::uint64_t free_bytes) {
  refuse(FindingId::out_of_host_memory,
         fmt::format("{} takes about {} of the host's memory, and this process can get only {}.", action,
                     format_bytes(needed_bytes), format_bytes(free_bytes)),
         "raise the limit (ulimit -d, ulimit -v, or the container's or batch job's), or free some memory.");
}

}  // namespace

bool can_allocate_on_host(std::uint64_t size_bytes, std::uint64_t untouched_bytes) {
  // Reading the free memory costs more than a small allocation does, so small ones come out of the reserve
  // until they add up.
  static std::atomic<std::uint64_t> unchecked_bytes = 0;
  if ((unchecked_bytes += size_bytes) < launch_reserve_bytes / 8) return true;
  FreeHostMemory available = free_host_memory();
  available.physical_bytes = bytes_left(available.physical_bytes, untouched_bytes);
  const bool fits = saturating_add(size_bytes, launch_reserve_bytes) <= available.least_bytes();
  if (fits) unchecked_bytes = 0;
  return fits;
}

void fail_host_allocation(std::uint64_t size_bytes) {
  fail(FindingId::device_out_of_memory,
       fmt::format("could not allocate {} of the host's memory: this process can get only {} more, and the "
                   "OpenCL runtime needs {} of that.",
                   format_bytes(size_bytes), format_bytes(free_host_memory().least_bytes()),
                   format_bytes(launch_reserve_bytes)),
       {"give a smaller {}, or raise the limit (ulimit -d, ulimit -v, or the container's or batch job's).",
        {{Option::memory}}});
}

void require_memory_to_start_runtime() {
  // PoCL aborts under a lower limit on data, or if it cannot start a thread for each core. Each of those has
  // a stack, a buffer for printf, and the addresses of a heap of its own.
  constexpr std::uint64_t least_data_bytes = 128_MiB;
  constexpr std::uint64_t thread_data_bytes = 28_MiB;
  constexpr std::uint64_t thread_heap_bytes = 64_MiB;
  constexpr std::uint64_t code_bytes = 256_MiB;
  const char* const chosen_threads = std::getenv("POCL_MAX_PTHREAD_COUNT");
  const std::uint64_t threads =
      chosen_threads != nullptr ? std::strtoull(chosen_threads, nullptr, 10) : host_thread_count();
  const std::uint64_t data_bytes = std::max(least_data_bytes, threads * thread_data_bytes);
  const std::uint64_t address_bytes = code_bytes + threads * (thread_data_bytes + thread_heap_bytes);
  const FreeHostMemory available = free_host_memory();
  if (available.data_bytes < data_bytes)
    refuse_for_host_memory("starting OpenCL", data_bytes, available.data_bytes);
  if (available.address_bytes < address_bytes)
    refuse_for_host_memory("starting OpenCL", address_bytes, available.address_bytes);
}

bool has_memory_to_export_binary() {
  const FreeHostMemory available = free_host_memory();
  return std::min(available.data_bytes, available.address_bytes) >= binary_export_bytes;
}

void require_memory_to_export_binary() {
  if (!has_memory_to_export_binary())
    refuse_for_host_memory("building a kernel for a second device or engine", binary_export_bytes,
                           free_host_memory().least_bytes());
}

CompilerMemoryGuard::CompilerMemoryGuard() : data_bytes_before_(process_data_bytes()) {
  const std::uint64_t needed_bytes =
      bytes_left(compiler_library_bytes, bytes_kept_by_compilers) + launch_reserve_bytes;
  if (const std::uint64_t free_bytes = free_host_memory().least_bytes(); free_bytes < needed_bytes)
    refuse_for_host_memory("compiling a kernel", needed_bytes, free_bytes);
}

CompilerMemoryGuard::~CompilerMemoryGuard() {
  bytes_kept_by_compilers += bytes_left(process_data_bytes(), data_bytes_before_);
}

}  // namespace clfit::device
