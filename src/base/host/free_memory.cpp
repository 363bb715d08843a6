#include "base/host/free_memory.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string_view>

#include "base/bytes.hpp"

namespace clfit {
namespace {

/// The number after `key` at the start of a line, or `otherwise` if there is none.
std::uint64_t number_after(const std::string& text, std::string_view key, std::uint64_t otherwise = 0) {
  const std::size_t at = ('\n' + text).find(fmt::format("\n{}", key));
  if (at == std::string::npos) return otherwise;
  const char* const start = text.c_str() + at + key.size();
  char* end = nullptr;
  const std::uint64_t number = std::strtoull(start, &end, 10);
  return end == start ? otherwise : number;
}

std::uint64_t status_bytes(const std::filesystem::path& root, std::string_view key) {
  return number_after(system_file(root / "proc/self/status"), key) * 1_KiB;
}

std::uint64_t bytes_left_by_ulimit(int resource, const std::filesystem::path& root,
                                   std::string_view use_key) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return unlimited;
  return bytes_left(limit.rlim_cur, status_bytes(root, use_key));
}

/// Each line of /proc/self/cgroup is "id:controllers:path". Version 2 names no controllers.
std::uint64_t bytes_left_by_cgroups(const std::filesystem::path& root, std::uint64_t machine_bytes) {
  std::uint64_t least_bytes = unlimited;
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
        least_bytes = std::min(least_bytes, bytes_left(limit_bytes, used_bytes));
      }
      if (group.empty()) break;
    }
  }
  return least_bytes;
}

}  // namespace

std::string system_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return std::move(text).str();
}

std::uint64_t bytes_left(std::uint64_t limit_bytes, std::uint64_t used_bytes) {
  return limit_bytes == unlimited ? unlimited : limit_bytes - std::min(limit_bytes, used_bytes);
}

std::uint64_t FreeHostMemory::least_bytes() const {
  return std::min({data_bytes, address_bytes, physical_bytes});
}

FreeHostMemory free_host_memory(const std::filesystem::path& root) {
  const std::string machine = system_file(root / "proc/meminfo");
  const std::uint64_t machine_bytes =
      saturating_multiply(number_after(machine, "MemTotal:", unlimited), 1_KiB);
  const std::uint64_t used_bytes =
      (number_after(machine, "AnonPages:") + number_after(machine, "Shmem:")) * 1_KiB;
  return {.data_bytes = bytes_left_by_ulimit(RLIMIT_DATA, root, "VmData:"),
          .address_bytes = bytes_left_by_ulimit(RLIMIT_AS, root, "VmSize:"),
          .physical_bytes = saturating_add(
              std::min(bytes_left(machine_bytes, used_bytes), bytes_left_by_cgroups(root, machine_bytes)),
              number_after(machine, "SwapFree:") * 1_KiB)};
}

std::uint64_t process_data_bytes() { return status_bytes("/", "VmData:"); }

}  // namespace clfit
