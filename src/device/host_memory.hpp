// Checks of the host's free memory. Runtimes and their compilers abort when they get
// none, and a control group kills the process, so clfit looks before it lets them allocate.
#pragma once

#include <cstdint>

namespace clfit::device {

/// Whether the host can give `size_bytes` and still leave a runtime what it needs for launches.
/// `untouched_bytes` are allocated already, and are about to be written for the first time.
bool can_allocate_on_host(std::uint64_t size_bytes, std::uint64_t untouched_bytes = 0);
/// Throws the finding for a failed allocation, after which the executor tries a smaller budget.
[[noreturn]] void fail_host_allocation(std::uint64_t size_bytes);

/// Throws "out-of-host-memory" if a limit leaves a runtime too little to load and to start its threads.
void require_memory_to_start_runtime();

/// Whether the host has the memory that a runtime needs to return a program's binary. The second function
/// throws "out-of-host-memory" if it has not.
bool has_memory_to_export_binary();
void require_memory_to_export_binary();

/// One of these exists during each compilation. It records how much memory the compiler keeps, which later
/// compilations do not need again.
class CompilerMemoryGuard {
 public:
  /// Throws "out-of-host-memory" if the compiler would run short.
  CompilerMemoryGuard();
  CompilerMemoryGuard(const CompilerMemoryGuard&) = delete;
  CompilerMemoryGuard& operator=(const CompilerMemoryGuard&) = delete;
  ~CompilerMemoryGuard();

 private:
  std::uint64_t data_bytes_before_;
};

}  // namespace clfit::device
