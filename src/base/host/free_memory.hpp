// The memory that the host can still give this process.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "base/arithmetic.hpp"

namespace clfit {

/// Reads a file of the system's, as those under /proc are. The text is empty if the file cannot be read.
std::string system_file(const std::filesystem::path& path);

struct FreeHostMemory {
  /// What `ulimit -d` and `ulimit -v` leave. Memory counts against these as soon as it is allocated.
  std::uint64_t data_bytes = unlimited;
  std::uint64_t address_bytes = unlimited;
  /// What the machine and the process's control groups leave, with swap and without caches. Memory counts
  /// against this once it is touched.
  std::uint64_t physical_bytes = unlimited;

  [[nodiscard]] std::uint64_t least_bytes() const;
};

/// Reads /proc and /sys below `root`. A limit that cannot be read counts as unlimited.
FreeHostMemory free_host_memory(const std::filesystem::path& root = "/");

/// What counts against `ulimit -d` at present.
std::uint64_t process_data_bytes();

/// Returns what is left of a limit, which is never negative. Of `unlimited`, all is always left.
std::uint64_t bytes_left(std::uint64_t limit_bytes, std::uint64_t used_bytes);

}  // namespace clfit
