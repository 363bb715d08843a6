#include "device/host_memory.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

#include "core/bytes.hpp"
#include "core/error.hpp"
#include "core/parallel.hpp"
#include "device/opencl.hpp"

namespace clfit::device {
namespace {

/// For a runtime's small allocations, and for the code that it generates at a kernel's first launch.
constexpr std::uint64_t launch_reserve_bytes = 32_MiB;
/// Clang takes about this much to load OpenCL C's built-in functions, and keeps it for later programs.
constexpr std::uint64_t compiler_library_bytes = 128_MiB;

/// PoCL allocates 256 MiB to measure a binary, touches little of it, and crashes if it gets none.
constexpr std::uint64_t binary_export_bytes = 256_MiB + launch_reserve_bytes;

std::atomic<std::uint64_t> bytes_kept_by_compilers = 0;

/// Empty if it cannot be read.
std::string system_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return std::move(text).str();
}

/// The number after `key` at the start of a line, or `otherwise` if there is none.
std::uint64_t number_after(const std::string& text, std::string_view key, std::uint64_t otherwise = 0) {
  const std::size_t at = ('\n' + text).find(fmt::format("\n{}", key));
  if (at == std::string::npos) return otherwise;
  const char* const start = text.c_str() + at + key.size();
  char* end = nullptr;
  const std::uint64_t number = std::strtoull(start, &end, 10);
  return end == start ? otherwise : number;
}

std::uint64_t bytes_left(std::uint64_t limit_bytes, std::uint64_t used_bytes) {
  return limit_bytes == unlimited ? unlimited : limit_bytes - std::min(limit_bytes, used_bytes);
}

std::uint64_t status_bytes(const std::filesystem::path& root, std::string_view key) {
  return number_after(system_file(root / "proc/self/status"), key) * 1_KiB;
}

std::uint64_t room_under_ulimit(int resource, const std::filesystem::path& root, std::string_view use_key) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return unlimited;
  return bytes_left(limit.rlim_cur, status_bytes(root, use_key));
}

/// Each line of /proc/self/cgroup is "id:controllers:path". Version 2 names no controllers.
std::uint64_t room_in_control_groups(const std::filesystem::path& root, std::uint64_t machine_bytes) {
  std::uint64_t room_bytes = unlimited;
  std::istringstream lines(system_file(root / "proc/self/cgroup"));
  for (std::string line; std::getline(lines, line);) {
    const bool is_version_2 = line.starts_with("0::/");
    if (!is_version_2 && line.find(":memory:/") == std::string::npos) continue;
    const std::filesystem::path mount = root / (is_version_2 ? "sys/fs/cgroup" : "sys/fs/cgroup/memory");
    // The limits of all ancestors hold too, and a container may see its own group at the top.
    for (std::filesystem::path group = line.substr(line.find('/') + 1);; group = group.parent_path()) {
      const std::uint64_t limit_bytes =
          number_after(system_file(mount / group / (is_version_2 ? "memory.max" : "memory.limit_in_bytes")),
                       "", unlimited);
      if (limit_bytes < machine_bytes) {
        const std::string use = system_file(mount / group / "memory.stat");
        const std::uint64_t used_bytes = number_after(use, is_version_2 ? "anon " : "total_rss ") +
                                         number_after(use, is_version_2 ? "shmem " : "total_shmem ");
        room_bytes = std::min(room_bytes, bytes_left(limit_bytes, used_bytes));
      }
      if (group.empty()) break;
    }
  }
  return room_bytes;
}

[[noreturn]] void refuse_for_host_room(std::string_view action, std::uint64_t needed_bytes,
                                       std::uint64_t room_bytes) {
  refuse("out-of-host-memory",
         fmt::format("{} takes about {} of the host's memory, and this process can get only {}.", action,
                     format_bytes(needed_bytes), format_bytes(room_bytes)),
         "raise the limit (ulimit -d, ulimit -v, or the container's or batch job's), or free some memory.");
}

}  // namespace

std::uint64_t HostRoom::least_bytes() const { return std::min({data_bytes, address_bytes, physical_bytes}); }

HostRoom host_room(const std::filesystem::path& root) {
  const std::string machine = system_file(root / "proc/meminfo");
  const std::uint64_t machine_bytes =
      saturating_multiply(number_after(machine, "MemTotal:", unlimited), 1_KiB);
  const std::uint64_t used_bytes =
      (number_after(machine, "AnonPages:") + number_after(machine, "Shmem:")) * 1_KiB;
  return {.data_bytes = room_under_ulimit(RLIMIT_DATA, root, "VmData:"),
          .address_bytes = room_under_ulimit(RLIMIT_AS, root, "VmSize:"),
          .physical_bytes = saturating_add(
              std::min(bytes_left(machine_bytes, used_bytes), room_in_control_groups(root, machine_bytes)),
              number_after(machine, "SwapFree:") * 1_KiB)};
}

bool has_host_room(std::uint64_t size_bytes, std::uint64_t untouched_bytes) {
  // Looking costs more than a small allocation does, so those come out of the reserve until they add up.
  static std::atomic<std::uint64_t> unchecked_bytes = 0;
  if ((unchecked_bytes += size_bytes) < launch_reserve_bytes / 8) return true;
  HostRoom room = host_room();
  room.physical_bytes = bytes_left(room.physical_bytes, untouched_bytes);
  const bool has_room = saturating_add(size_bytes, launch_reserve_bytes) <= room.least_bytes();
  if (has_room) unchecked_bytes = 0;
  return has_room;
}

void fail_for_host_room(std::uint64_t size_bytes) {
  fail(std::string(out_of_memory_id),
       fmt::format("could not allocate {} of the host's memory: this process can get only {} more, and the "
                   "OpenCL runtime needs {} of that.",
                   format_bytes(size_bytes), format_bytes(host_room().least_bytes()),
                   format_bytes(launch_reserve_bytes)),
       "give a smaller --memory, or raise the limit (ulimit -d, ulimit -v, or the container's or batch "
       "job's).");
}

void check_room_to_start_runtime() {
  // PoCL aborts under a lower limit on data, or if it cannot start a thread for each core. Each of those has
  // a stack, a buffer for printf, and the addresses of a heap of its own.
  constexpr std::uint64_t least_data_bytes = 128_MiB;
  constexpr std::uint64_t thread_data_bytes = 28_MiB;
  constexpr std::uint64_t thread_heap_bytes = 64_MiB;
  constexpr std::uint64_t code_bytes = 256_MiB;
  const char* const chosen_threads = std::getenv("POCL_MAX_PTHREAD_COUNT");
  const std::uint64_t threads =
      chosen_threads != nullptr ? number_after(chosen_threads, "") : host_thread_count();
  const std::uint64_t data_bytes = std::max(least_data_bytes, threads * thread_data_bytes);
  const std::uint64_t address_bytes = code_bytes + threads * (thread_data_bytes + thread_heap_bytes);
  const HostRoom room = host_room();
  if (room.data_bytes < data_bytes) refuse_for_host_room("starting OpenCL", data_bytes, room.data_bytes);
  if (room.address_bytes < address_bytes)
    refuse_for_host_room("starting OpenCL", address_bytes, room.address_bytes);
}

bool has_room_to_export_binary() {
  const HostRoom room = host_room();
  return std::min(room.data_bytes, room.address_bytes) >= binary_export_bytes;
}

void check_room_to_export_binary() {
  if (!has_room_to_export_binary())
    refuse_for_host_room("building a kernel for a second device or engine", binary_export_bytes,
                         host_room().least_bytes());
}

CompilerRoom::CompilerRoom() : data_bytes_before_(status_bytes("/", "VmData:")) {
  const std::uint64_t needed_bytes =
      bytes_left(compiler_library_bytes, bytes_kept_by_compilers) + launch_reserve_bytes;
  if (const std::uint64_t room_bytes = host_room().least_bytes(); room_bytes < needed_bytes)
    refuse_for_host_room("compiling a kernel", needed_bytes, room_bytes);
}

CompilerRoom::~CompilerRoom() {
  bytes_kept_by_compilers += bytes_left(status_bytes("/", "VmData:"), data_bytes_before_);
}

}  // namespace clfit::device
