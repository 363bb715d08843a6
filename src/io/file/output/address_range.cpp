#include "io/file/output/address_range.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <functional>
#include <mutex>
#include <vector>

#include "base/bytes.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/output/output_file.hpp"
#include "io/file/scratch.hpp"

namespace clfit::io {
namespace {

/// It is never destroyed, since a range may outlive main().
struct RangeRegistry {
  static RangeRegistry& of_process() {
    static auto* const registry = new RangeRegistry;
    return *registry;
  }

  std::mutex mutex;
  std::vector<const AddressRange*> ranges;
  /// Lets is_unopened() skip the mutex in a process that has no unopened output.
  std::atomic<bool> is_empty = true;
};

std::shared_ptr<void> reserve_addresses(const std::filesystem::path& path, std::size_t size_bytes) {
  if (size_bytes == 0) return nullptr;
  if (!path.empty() && !plain_target(path)) return map_scratch(path.string(), size_bytes);
  // The mapping is shared so that, like the file that will replace it, it does not count against `ulimit -d`.
  void* const start =
      ::mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (const int error_number = errno; start == MAP_FAILED) {
    // A size that no address space holds is usually too large for the disk too, which is the clearer cause.
    std::error_code unknown;
    const auto disk = std::filesystem::space(std::filesystem::absolute(path, unknown).parent_path(), unknown);
    refuse(write_finding(path.string(), size_bytes > disk.free ? ENOSPC : error_number,
                         fmt::format(" (mapping {})", format_bytes(size_bytes))));
  }
  return {start, [size_bytes](void* mapping) { ::munmap(mapping, size_bytes); }};
}

}  // namespace

AddressRange::AddressRange(const std::filesystem::path& path, std::size_t size_bytes)
    : memory_(reserve_addresses(path, size_bytes)), size_bytes_(size_bytes) {
  RangeRegistry& registry = RangeRegistry::of_process();
  const std::lock_guard lock(registry.mutex);
  registry.ranges.push_back(this);
  registry.is_empty = false;
}

bool AddressRange::contains(const void* address) const {
  const std::less<const void*> is_before;
  return !is_before(address, bytes().data()) && is_before(address, bytes().data() + size_bytes_);
}

void AddressRange::show_file(const std::filesystem::path& path) const {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (::mmap(memory_.get(), size_bytes_, PROT_READ, MAP_PRIVATE | MAP_FIXED, file.number(), 0) == MAP_FAILED)
    refuse(write_finding(path.string(), errno));
}

AddressRange::~AddressRange() {
  RangeRegistry& registry = RangeRegistry::of_process();
  const std::lock_guard lock(registry.mutex);
  std::erase(registry.ranges, this);
  registry.is_empty = registry.ranges.empty();
}

std::optional<AddressRange::Stage> AddressRange::stage_at(const void* address) {
  RangeRegistry& registry = RangeRegistry::of_process();
  if (registry.is_empty) return std::nullopt;
  const std::lock_guard lock(registry.mutex);
  for (const AddressRange* range : registry.ranges) {
    if (range->contains(address)) return range->stage_;
  }
  return std::nullopt;
}

}  // namespace clfit::io
