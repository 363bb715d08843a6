#include "launch/verify/guarded_buffer.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>

#include "base/arithmetic.hpp"

namespace clfit::launch {

GuardedHostBuffer::GuardedHostBuffer(std::size_t near_bytes, std::size_t reach_bytes) {
  // Each repetition is a mapping, of which a process may have some 65,000.
  constexpr std::size_t most_blocks_a_side = 256;
  const auto page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t block_bytes = round_up(divide_up(reach_bytes, most_blocks_a_side), page_bytes);
  const std::size_t side_bytes = reach_bytes > 0 ? round_up(reach_bytes, block_bytes) : 0;
  near_bytes = round_up(std::max<std::size_t>(near_bytes, 1), page_bytes);
  constexpr int writable = PROT_READ | PROT_WRITE;
  // Addresses that are only reserved do not count against a limit on the process's data.
  void* start = mmap(nullptr, near_bytes + 2 * side_bytes, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  all_ = {static_cast<std::byte*>(start), near_bytes + 2 * side_bytes};
  near_ = all_.subspan(side_bytes, near_bytes);
  far_ = all_.first(block_bytes);
  bool is_mapped = mprotect(near_.data(), near_bytes, writable) == 0;
  if (is_mapped && side_bytes == 0) return;

  const int block = memfd_create("clfit-margin", MFD_CLOEXEC);
  is_mapped = is_mapped && block >= 0 && ftruncate(block, static_cast<off_t>(block_bytes)) == 0;
  for (const std::span<std::byte> side : {all_.first(side_bytes), all_.last(side_bytes)}) {
    for (std::size_t at = 0; at < side_bytes && is_mapped; at += block_bytes) {
      is_mapped = mmap(&side[at], block_bytes, writable, MAP_SHARED | MAP_FIXED, block, 0) != MAP_FAILED;
    }
  }
  if (block >= 0) close(block);
  if (is_mapped) return;
  munmap(all_.data(), all_.size());
  throw std::bad_alloc();
}

GuardedHostBuffer::~GuardedHostBuffer() { munmap(all_.data(), all_.size()); }

}  // namespace clfit::launch
