// When an OpenCL runtime can be called. Its threads do not survive a fork, a callback on one of them cannot
// wait for their work, and it aborts if the host's memory runs out. So clfit refuses such calls.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

namespace clfit::device {

/// Call this before the calls that start a runtime: listing devices, and making an engine. Refuses as
/// check_may_wait() does, and also if the host has too little memory for a runtime to start.
void begin_runtime_use();

/// Whether this process was forked from one that had started a runtime.
bool is_forked_child();
/// Throws "used-after-fork" if is_forked_child().
void check_not_forked();

/// Whether a runtime called the code that is running on this thread, as it calls an event's callback.
bool is_called_by_runtime();
/// As check_not_forked(), and throws "used-in-callback" if is_called_by_runtime().
void check_may_wait();

/// As std::make_shared, for an object that holds a runtime's objects or threads. A forked child never
/// destroys it: that could wait for a lock or a thread of the parent's, or delete the parent's files.
template <class Owner, class... Arguments>
std::shared_ptr<Owner> make_runtime_owner(Arguments&&... arguments) {
  return {new Owner(std::forward<Arguments>(arguments)...), [](Owner* owner) {
            if (!is_forked_child()) delete owner;
          }};
}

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
