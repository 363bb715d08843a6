#include "device/memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "core/arithmetic.hpp"

namespace clfit::device {

Buffer::Buffer(cl::Buffer buffer, std::uint64_t size_bytes, cl_mem_flags flags, std::uint64_t& live_bytes)
    : buffer_(std::move(buffer)), size_bytes_(size_bytes), flags_(flags), live_bytes_(live_bytes) {
  live_bytes_ += size_bytes_;
}

ContentId new_content_id() {
  static std::atomic<ContentId> last_id = 0;
  return ++last_id;
}

Memory::Memory(cl::Context context, std::uint64_t budget_bytes)
    : context_(std::move(context)), budget_bytes_(budget_bytes) {}

SharedBuffer Memory::allocate(std::uint64_t size_bytes, cl_mem_flags flags, std::span<std::byte> host) {
  const auto fits = [&] { return saturating_add(size_bytes, live_bytes_) <= budget_bytes_; };
  while (!fits() && !idle_.empty()) idle_.erase(idle_.begin());
  if (!fits()) return nullptr;
  if (!host.empty()) flags |= CL_MEM_USE_HOST_PTR;
  asked_bytes_ = std::max(asked_bytes_, live_bytes_ + size_bytes);
  cl_int status = CL_SUCCESS;
  cl::Buffer buffer(clCreateBuffer(context_(), flags, host.empty() ? size_bytes : host.size(),
                                   host.empty() ? nullptr : host.data(), &status));
  if (status != CL_SUCCESS) {
    // Runtimes that are short of memory give these codes too.
    fail_call(status, fmt::format("allocate {} bytes with flags {:#x}", size_bytes, flags),
              status == CL_OUT_OF_RESOURCES || status == CL_INVALID_BUFFER_SIZE);
  }
  auto counted = std::make_shared<Buffer>(std::move(buffer), size_bytes, flags, live_bytes_);
  peak_bytes_ = std::max(peak_bytes_, live_bytes_);
  return counted;
}

SharedBuffer Memory::take_idle(std::uint64_t min_bytes, std::uint64_t max_bytes, cl_mem_flags flags,
                               std::size_t bank) {
  auto best = idle_.end();
  for (auto idle = idle_.begin(); idle != idle_.end(); ++idle) {
    const std::uint64_t bytes = (*idle)->size_bytes();
    if ((*idle)->flags() != flags || (*idle)->bank != bank || bytes < min_bytes || bytes > max_bytes)
      continue;
    if (best == idle_.end() || bytes < (*best)->size_bytes()) best = idle;
  }
  if (best == idle_.end()) return nullptr;
  SharedBuffer buffer = std::move(*best);
  idle_.erase(best);
  return buffer;
}

void Memory::recycle(SharedBuffer buffer) {
  // Enough for a few steps' windows; sizes that never recur must not pile up.
  constexpr std::size_t most_idle_buffers = 64;
  if (buffer.use_count() != 1 || buffer->is_host_memory()) return;
  if (idle_.size() == most_idle_buffers) idle_.erase(idle_.begin());
  idle_.push_back(std::move(buffer));
}

void Memory::trim_idle(std::uint64_t most_bytes) {
  std::uint64_t bytes = 0;
  for (auto idle = idle_.rbegin(); idle != idle_.rend(); ++idle) {
    if (bytes + (*idle)->size_bytes() > most_bytes) {
      idle->reset();
    } else {
      bytes += (*idle)->size_bytes();
    }
  }
  std::erase(idle_, nullptr);
}

SharedBuffer Memory::find_kept(ContentId content, const Region& region) const {
  const auto found = kept_.find({content, region});
  return found == kept_.end() ? nullptr : found->second;
}

void Memory::keep(ContentId content, const Region& region, SharedBuffer buffer) {
  kept_[{content, region}] = std::move(buffer);
}

void Memory::forget(ContentId content) {
  std::erase_if(kept_, [&](const auto& entry) { return entry.first.first == content; });
}

bool Memory::trim_kept(std::uint64_t most_bytes, const std::function<bool(ContentId)>& wanted) {
  std::uint64_t bytes = 0;
  return std::erase_if(kept_, [&](const auto& entry) {
           if (entry.second.use_count() > 1 || (wanted && wanted(entry.first.first))) return false;
           bytes += entry.second->size_bytes();
           return bytes > most_bytes;
         }) > 0;
}

}  // namespace clfit::device
