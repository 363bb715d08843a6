// The memory that the host can still give this process. Runtimes and their compilers abort when they get
// none, and a control group kills the process, so clfit looks before it lets them allocate.
#pragma once

#include <cstdint>
#include <filesystem>

#include "core/arithmetic.hpp"

namespace clfit::device {

struct HostRoom {
  /// What `ulimit -d` and `ulimit -v` leave. Memory counts against these as soon as it is allocated.
  std::uint64_t data_bytes = unlimited;
  std::uint64_t address_bytes = unlimited;
  /// What the machine and the process's control groups leave, with swap and without caches. Memory counts
  /// against this once it is touched.
  std::uint64_t physical_bytes = unlimited;

  [[nodiscard]] std::uint64_t least_bytes() const;
};

/// Reads /proc and /sys below `root`. What cannot be read is no limit.
HostRoom host_room(const std::filesystem::path& root = "/");

/// Whether the host can give `size_bytes` and still leave a runtime what it needs for launches.
/// `untouched_bytes` are allocated already, and are about to be written for the first time.
bool has_host_room(std::uint64_t size_bytes, std::uint64_t untouched_bytes = 0);
/// Throws the finding for a failed allocation, after which the executor tries a smaller budget.
[[noreturn]] void fail_for_host_room(std::uint64_t size_bytes);

/// Throws "out-of-host-memory" if a limit leaves a runtime too little to load and to start its threads.
void check_room_to_start_runtime();

/// Whether a runtime can be asked for a program's binary. The second throws "out-of-host-memory" if not.
bool has_room_to_export_binary();
void check_room_to_export_binary();

/// Lives while a program is compiled.
class CompilerRoom {
 public:
  /// Throws "out-of-host-memory" if the compiler would run short.
  CompilerRoom();
  CompilerRoom(const CompilerRoom&) = delete;
  CompilerRoom& operator=(const CompilerRoom&) = delete;
  ~CompilerRoom();

 private:
  std::uint64_t data_bytes_before_;
};

}  // namespace clfit::device
