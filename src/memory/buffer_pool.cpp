#include "memory/buffer_pool.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "base/arithmetic.hpp"
#include "device/runtime_use.hpp"

namespace clfit::memory {
namespace {

/// This sorts before every other region, so a search for it finds the first window of a content.
constexpr Region first_region{.rows = 0, .planes = 0};

}  // namespace

ContentId new_content_id() {
  static std::atomic<ContentId> last_id = 0;
  return ++last_id;
}

SharedBuffer BufferPool::allocate(std::uint64_t size_bytes, cl_mem_flags flags, std::span<std::byte> host,
                                  std::uint64_t untouched_bytes) {
  const auto fits = [&] { return saturating_add(size_bytes, live_bytes_) <= budget_bytes_; };
  while (!fits() && !idle_.empty()) idle_.erase(idle_.begin());
  if (!fits()) return nullptr;
  if (!host.empty()) flags |= CL_MEM_USE_HOST_PTR;
  asked_bytes_ = std::max(asked_bytes_, live_bytes_ + size_bytes);
  const bool takes_host_memory = is_cpu_ && host.empty();
  if (takes_host_memory && !device::can_allocate_on_host(size_bytes, untouched_bytes)) {
    idle_.clear();
    if (!device::can_allocate_on_host(size_bytes, untouched_bytes)) device::fail_host_allocation(size_bytes);
  }
  // Without this flag PoCL allocates at the buffer's first use, and aborts if it cannot.
  const cl_mem_flags eager = takes_host_memory ? CL_MEM_ALLOC_HOST_PTR : 0;
  cl_int status = CL_SUCCESS;
  device::BufferHandle buffer =
      device::make_buffer(context_(), flags | eager, host.empty() ? size_bytes : host.size(),
                          host.empty() ? nullptr : host.data(), &status);
  if (status != CL_SUCCESS) {
    // Runtimes that are short of memory give these codes too.
    device::fail_call(status, fmt::format("allocate {} bytes with flags {:#x}", size_bytes, flags),
                      status == CL_OUT_OF_RESOURCES || status == CL_INVALID_BUFFER_SIZE);
  }
  auto counted = std::make_shared<Buffer>(std::move(buffer), size_bytes, flags, live_bytes_);
  peak_bytes_ = std::max(peak_bytes_, live_bytes_);
  return counted;
}

SharedBuffer BufferPool::take_idle(std::uint64_t min_bytes, std::uint64_t max_bytes, cl_mem_flags flags,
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

void BufferPool::recycle(SharedBuffer buffer) {
  // The limit is enough for the windows of a few steps, and keeps sizes that never recur from piling up.
  constexpr std::size_t most_idle_buffers = 64;
  if (buffer.use_count() != 1 || buffer->is_host_memory()) return;
  if (idle_.size() == most_idle_buffers) idle_.erase(idle_.begin());
  idle_.push_back(std::move(buffer));
}

void BufferPool::trim_idle(std::uint64_t most_bytes) {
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

SharedBuffer BufferPool::find_kept(ContentId content, const Region& region) const {
  const auto found = kept_.find({content, region});
  return found == kept_.end() ? nullptr : found->second;
}

void BufferPool::keep(ContentId content, const Region& region, SharedBuffer buffer) {
  SharedBuffer& kept = kept_[{content, region}];
  kept_bytes_ += buffer->size_bytes() - (kept ? kept->size_bytes() : 0);
  kept = std::move(buffer);
}

BufferPool::KeptWindows::iterator BufferPool::drop_kept(KeptWindows::iterator window) {
  kept_bytes_ -= window->second->size_bytes();
  return kept_.erase(window);
}

void BufferPool::forget(ContentId content) {
  auto window = kept_.lower_bound({content, first_region});
  while (window != kept_.end() && window->first.first == content) window = drop_kept(window);
}

bool BufferPool::trim_kept(std::uint64_t most_bytes, const std::set<ContentId>& wanted) {
  // Every job calls this, so it visits only the wanted windows and those that it frees.
  std::uint64_t bytes = kept_bytes_;
  for (const ContentId content : wanted) {
    for (auto window = kept_.lower_bound({content, first_region});
         window != kept_.end() && window->first.first == content; ++window)
      bytes -= window->second->size_bytes();
  }
  const std::size_t count_before = kept_.size();
  for (auto window = kept_.end(); bytes > most_bytes && window != kept_.begin();) {
    if (wanted.contains((--window)->first.first)) continue;
    bytes -= window->second->size_bytes();
    if (window->second.use_count() == 1) window = drop_kept(window);
  }
  return kept_.size() < count_before;
}

}  // namespace clfit::memory
