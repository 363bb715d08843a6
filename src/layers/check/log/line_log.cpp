#include "layers/check/log/line_log.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>

#include "base/arithmetic.hpp"

namespace clfit::layer {

bool LineLog::map_part(std::size_t least_bytes) {
  constexpr std::size_t part_bytes = 256U << 10U;
  const std::size_t size_bytes = round_up(least_bytes, part_bytes);
  const std::uint64_t offset = finding_log_.count(size_, size_bytes);
  // Growing a file past this limit would raise SIGXFSZ in the program.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) != 0 || offset + size_bytes > limit.rlim_cur)
    return false;
  const int file = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return false;
  // With the space reserved, a full disk cannot kill the program when it writes to the mapping.
  void* start =
      posix_fallocate(file, static_cast<off_t>(offset), static_cast<off_t>(size_bytes)) == 0
          ? mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, static_cast<off_t>(offset))
          : MAP_FAILED;
  close(file);
  if (start == MAP_FAILED) return false;
  part_.reset(start, [size_bytes](void* part) { munmap(part, size_bytes); });
  unused_ = {static_cast<char*>(start), size_bytes};
  return true;
}

bool LineLog::append(std::string_view line) {
  // The line break comes last, so a line that a crash cuts short is followed by a zero.
  if (line.size() >= unused_.size() && !map_part(line.size() + 1)) return false;
  std::ranges::copy(line, unused_.begin());
  std::atomic_ref(unused_[line.size()]).store('\n', std::memory_order_release);
  unused_ = unused_.subspan(line.size() + 1);
  return true;
}

void read_line_log(const std::string& path, const std::function<void(std::string_view)>& visit) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line) && !file.eof();)
    visit(std::string_view(line).substr(line.rfind('\0') + 1));
}

}  // namespace clfit::layer
