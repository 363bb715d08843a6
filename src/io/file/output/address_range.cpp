#include "io/file/output/address_range.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <cerrno>
#include <functional>
#include <vector>

#include "base/bytes.hpp"
#include "base/view_checks.hpp"
#include "io/file/descriptor.hpp"
#include "io/file/output/output_file.hpp"
#include "io/file/process_state.hpp"
#include "io/file/scratch.hpp"

namespace clfit::io {
namespace {

using AddressRanges = std::vector<const AddressRange*>;

/// Every job asks whether there is a range, and this answers without the mutex.
std::atomic<std::size_t> address_range_count = 0;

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
  return {start, Unmap{size_bytes}};
}

}  // namespace

AddressRange::AddressRange(const std::filesystem::path& path, std::size_t size_bytes)
    : memory_(reserve_addresses(path, size_bytes)), size_bytes_(size_bytes) {
  set_stage(Stage::unopened);
  Locked<AddressRanges>()->push_back(this);
  ++address_range_count;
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

AddressRange::~AddressRange() { address_range_count -= std::erase(*Locked<AddressRanges>(), this); }

void AddressRange::set_stage(Stage stage) {
  stage_ = stage;
  const bool is_open = stage == Stage::open;
  if (::mprotect(memory_.get(), size_bytes_, PROT_READ | (is_open ? PROT_WRITE : 0)) != 0 && is_open)
    refuse(write_finding("an output", errno));
}

bool AddressRange::any_exists() { return address_range_count > 0; }

void AddressRange::check_use(std::string_view name, const void* address, bool is_written) {
  const Locked<AddressRanges> ranges;
  for (const AddressRange* range : *ranges) {
    if (!range->contains(address)) continue;
    if (range->stage_ == Stage::unopened) {
      refuse(FindingId::usage, fmt::format("{} is an output file that no job has opened.", name),
             "point JobOptions::outputs at its OutputFiles, in the job that writes it.");
    }
    if (range->stage_ == Stage::closed && is_written) {
      refuse(FindingId::usage,
             fmt::format("{} is an output file whose job has ended, so it can only be read.", name),
             "for another run, add the file to a new OutputFiles and bind the job again.");
    }
  }
}

void require_readable_view(const ConstArrayView& array, std::string_view name) {
  require_valid_view(array, name);
  AddressRange::check_use(name, array.data, false);
}

}  // namespace clfit::io
