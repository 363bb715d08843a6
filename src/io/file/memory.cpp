#include "io/file/memory.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <string>
#include <tuple>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "base/host/free_memory.hpp"

namespace clfit::io {

void Unmap::operator()(void* start) const { ::munmap(start, std::max<std::size_t>(size_bytes, 1)); }

void Pages::resize(std::size_t size_bytes) {
  // Even an empty array gets an address.
  const std::size_t mapped_bytes = std::max<std::size_t>(size_bytes, 1);
  const bool is_new = start_ == nullptr;
  void* start =
      is_new ? ::mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
             : ::mremap(start_.get(), std::max<std::size_t>(this->size_bytes(), 1), mapped_bytes,
                        MREMAP_MAYMOVE);
  if (start == MAP_FAILED) throw std::bad_alloc();
  // Where huge pages are the default, one touched byte would cost megabytes.
  if (is_new) ::madvise(start, mapped_bytes, MADV_NOHUGEPAGE);
  // mremap() has disposed of the old mapping.
  std::ignore = start_.release();
  start_ = {start, Unmap{size_bytes}};
}

void Pages::prefault([[maybe_unused]] std::size_t offset_bytes,
                     [[maybe_unused]] std::size_t size_bytes) const {
#ifdef MADV_POPULATE_WRITE
  const std::size_t first = round_down(offset_bytes, ::sysconf(_SC_PAGESIZE));
  ::madvise(as<char>() + first, offset_bytes + size_bytes - first, MADV_POPULATE_WRITE);
#endif
}

Bytes Pages::into_bytes(std::size_t size_bytes) && {
  resize(size_bytes);
  return {{as<char>(), size_bytes}, std::make_shared<Pages>(std::move(*this))};
}

ConstArrayView Pages::into_array(ElementType type, std::vector<std::size_t> shape) && {
  const Bytes bytes = std::move(*this).into_bytes(element_count_of(shape) * type.size_bytes);
  return {bytes.view.data(), std::move(type), std::move(shape), Layout::row_major, bytes.owner};
}

std::shared_ptr<void> map_file(int descriptor, std::size_t size_bytes, bool writable) {
  void* start =
      ::mmap(nullptr, size_bytes, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, descriptor, 0);
  if (start == MAP_FAILED) return nullptr;
  return {start, Unmap{size_bytes}};
}

std::uint64_t host_memory_bytes() {
  // Readers ask for every block that they add, so the system is asked once.
  static const std::uint64_t bytes = std::min(free_host_memory().least_bytes(), unlimited / 2);
  return bytes;
}

void require_memory(const Place& place, std::string_view what, std::uint64_t size_bytes) {
  const std::uint64_t available_bytes = host_memory_bytes();
  if (size_bytes <= available_bytes) return;
  refuse_at(place, FindingId::size_too_large,
            fmt::format("{} is too large: it needs at least {} of memory, and this process can have {}", what,
                        format_bytes(size_bytes), format_bytes(available_bytes)),
            std::string(not_in_memory_fix));
}

}  // namespace clfit::io
