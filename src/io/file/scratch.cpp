#include "io/file/scratch.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <new>
#include <tuple>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"

namespace clfit::io {
namespace {

constexpr std::size_t most_scratch_bytes_in_memory = 16_MiB;

std::array<std::string, 2> scratch_folders() {
  const char* const chosen = std::getenv("TMPDIR");
  return {chosen != nullptr && *chosen != '\0' ? chosen : "/tmp", "/var/tmp"};
}

/// Only the owner may read the file. The descriptor is not open if the folder cannot be written.
Descriptor open_nameless_file(const std::string& folder) {
  std::string path = folder + "/.clfit-XXXXXX.tmp";
  Descriptor file(::mkostemps(path.data(), 4, O_CLOEXEC));
  if (file.is_open()) ::unlink(path.c_str());
  return file;
}

/// Extends a file from `held_bytes` to `size_bytes`, and maps it whole. Returns null if the file is not on a
/// disk, or would take more than nine tenths of the free space, which other programs and the output need too.
std::shared_ptr<void> extend_and_map(const Descriptor& file, std::size_t held_bytes, std::size_t size_bytes) {
  struct statfs disk {};
  rlimit limit{};
  if (::fstatfs(file.number(), &disk) != 0 || disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC ||
      size_bytes > (saturating_multiply(disk.f_bavail, disk.f_bsize) + held_bytes) / 10 * 9 ||
      ::getrlimit(RLIMIT_FSIZE, &limit) != 0 || size_bytes > limit.rlim_cur) {
    return nullptr;
  }
  int status = EINTR;
  while (status == EINTR) {
    status = ::posix_fallocate(file.number(), static_cast<off_t>(held_bytes),
                               static_cast<off_t>(size_bytes - held_bytes));
  }
  return status == 0 ? map_file(file.number(), size_bytes, true) : nullptr;
}

}  // namespace

Scratch::Scratch(Place place, std::string what, std::size_t size_bytes)
    : place_(std::move(place)), what_(std::move(what)) {
  grow(size_bytes);
}

void Scratch::reserve(std::size_t size_bytes) {
  if (size_bytes > size_bytes_)
    grow(std::max<std::size_t>(size_bytes, size_bytes_ + size_bytes_ / 4 + 64_KiB));
}

void Scratch::grow(std::size_t size_bytes) {
  if (size_bytes <= most_scratch_bytes_in_memory || !grow_on_disk(size_bytes)) grow_in_memory(size_bytes);
  size_bytes_ = size_bytes;
}

bool Scratch::grow_on_disk(std::size_t size_bytes) {
  if (auto larger = mapping_ ? extend_and_map(file_, size_bytes_, size_bytes) : nullptr) {
    mapping_ = std::move(larger);
    return true;
  }
  for (const std::string& folder : scratch_folders()) {
    Descriptor file = open_nameless_file(folder);
    std::shared_ptr<void> mapping = extend_and_map(file, 0, size_bytes);
    if (!mapping) continue;
    std::copy_n(as<char>(), size_bytes_, static_cast<char*>(mapping.get()));
    pages_ = {};
    file_ = std::move(file);
    mapping_ = std::move(mapping);
    return true;
  }
  return false;
}

void Scratch::grow_in_memory(std::size_t size_bytes) {
  const bool has_tried_disk = size_bytes > most_scratch_bytes_in_memory;
  try {
    if (has_tried_disk && size_bytes > host_memory_bytes()) throw std::bad_alloc();
    pages_.resize(size_bytes);
  } catch (const std::bad_alloc&) {
    if (!has_tried_disk) throw;
    refuse_at(place_, FindingId::size_too_large,
              fmt::format("{} is too large: it needs at least {}, which neither the memory ({} at most) nor "
                          "a disk at {} or {} has free for this process",
                          what_, format_bytes(size_bytes), format_bytes(host_memory_bytes()),
                          scratch_folders()[0], scratch_folders()[1]),
              "check the size, and set TMPDIR to a folder on a disk with that much free space. Limits on the "
              "address space and on file sizes (ulimit -v and -f) count too.");
  }
  if (mapping_) std::memcpy(pages_.as<void>(), mapping_.get(), size_bytes_);
  mapping_.reset();
  file_ = {};
}

Bytes Scratch::into_bytes(std::size_t size_bytes) && {
  if (!mapping_) return std::move(pages_).into_bytes(size_bytes);
  std::ignore = ::ftruncate(file_.number(), static_cast<off_t>(size_bytes));
  return {{as<char>(), size_bytes}, std::move(mapping_)};
}

ConstArrayView Scratch::into_array(ElementType type, std::vector<std::size_t> shape, Layout layout) && {
  const Bytes bytes = std::move(*this).into_bytes(element_count_of(shape) * type.size_bytes);
  return {bytes.view.data(), std::move(type), std::move(shape), layout, bytes.owner};
}

std::shared_ptr<void> map_scratch(const std::string& name, std::size_t size_bytes) {
  const auto scratch = std::make_shared<Scratch>(Place{name}, "its working copy", size_bytes);
  return {scratch, scratch->as<void>()};
}

}  // namespace clfit::io
