// The memory budget. Runtimes do not enforce their own memory size, so every buffer is counted here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "base/region.hpp"
#include "device/opencl.hpp"

namespace clfit::memory {

/// A buffer that counts against a budget for as long as it lives. Its owner must keep it until the
/// commands that use it have ended, or the count would run ahead of the runtime.
class Buffer {
 public:
  Buffer(device::BufferHandle buffer, std::uint64_t size_bytes, cl_mem_flags flags, std::uint64_t& live_bytes)
      : buffer_(std::move(buffer)), size_bytes_(size_bytes), flags_(flags), live_bytes_(live_bytes) {
    live_bytes_ += size_bytes_;
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { live_bytes_ -= size_bytes_; }

  [[nodiscard]] cl_mem handle() const { return buffer_(); }
  [[nodiscard]] std::uint64_t size_bytes() const { return size_bytes_; }
  [[nodiscard]] cl_mem_flags flags() const { return flags_; }
  [[nodiscard]] bool is_host_memory() const { return (flags_ & CL_MEM_USE_HOST_PTR) != 0; }

  /// Buffers are reused only within one bank. The bank is zero on a device where every buffer suits every
  /// argument.
  std::size_t bank = 0;

 private:
  device::BufferHandle buffer_;
  std::uint64_t size_bytes_;
  cl_mem_flags flags_;
  std::uint64_t& live_bytes_;
};

using SharedBuffer = std::shared_ptr<Buffer>;

/// Names an array's unchanging content, so that windows of it can be recognised in later runs.
using ContentId = std::uint64_t;
ContentId new_content_id();

/// Hands out buffers within a budget. It must outlive them. Memory that is held but not in use is idle
/// (awaiting reuse) or kept (a window that a later run will want).
class BufferPool {
 public:
  /// `is_cpu` says that the runtime takes its buffers from the process's own memory.
  BufferPool(device::ContextHandle context, std::uint64_t budget_bytes, bool is_cpu = false)
      : context_(std::move(context)), is_cpu_(is_cpu), budget_bytes_(budget_bytes) {}

  /// A new buffer, over `host` if that is given, and counted as `size_bytes`. Idle buffers are
  /// freed until it fits the budget; the result is null if that is not enough. It throws if the runtime or
  /// the host has no memory left. `untouched_bytes` are those of other new buffers that no command has
  /// written yet.
  SharedBuffer allocate(std::uint64_t size_bytes, cl_mem_flags flags, std::span<std::byte> host = {},
                        std::uint64_t untouched_bytes = 0);

  /// Takes the smallest idle buffer of `min_bytes` to `max_bytes`. Returns null if there is none.
  SharedBuffer take_idle(std::uint64_t min_bytes, std::uint64_t max_bytes, cl_mem_flags flags,
                         std::size_t bank = 0);
  /// Gives up a buffer; it becomes idle if this was the last use.
  void recycle(SharedBuffer buffer);
  void trim_idle(std::uint64_t most_bytes);

  [[nodiscard]] SharedBuffer find_kept(ContentId content, const Region& region) const;
  void keep(ContentId content, const Region& region, SharedBuffer buffer);
  void forget(ContentId content);
  /// Frees kept windows that are not in use until the rest hold at most `most_bytes`, those of the newest
  /// content first. Windows of `wanted` contents are neither counted nor freed. Returns whether any was
  /// freed.
  bool trim_kept(std::uint64_t most_bytes, const std::set<ContentId>& wanted = {});

  /// Existing buffers are not freed, even if they exceed the new budget.
  void set_budget(std::uint64_t budget_bytes) { budget_bytes_ = budget_bytes; }

  [[nodiscard]] std::uint64_t live_bytes() const { return live_bytes_; }
  [[nodiscard]] std::uint64_t peak_bytes() const { return peak_bytes_; }
  /// As peak_bytes(), but it also counts a buffer that the runtime refused to allocate.
  [[nodiscard]] std::uint64_t asked_bytes() const { return asked_bytes_; }
  void reset_peak() { asked_bytes_ = peak_bytes_ = live_bytes_; }

 private:
  using KeptWindows = std::map<std::pair<ContentId, Region>, SharedBuffer>;

  /// Frees a kept window, and returns the next one.
  KeptWindows::iterator drop_kept(KeptWindows::iterator window);

  device::ContextHandle context_;
  bool is_cpu_;
  std::uint64_t budget_bytes_;
  std::uint64_t live_bytes_ = 0;
  std::uint64_t peak_bytes_ = 0;
  std::uint64_t asked_bytes_ = 0;
  std::vector<SharedBuffer> idle_;  ///< Oldest first.
  KeptWindows kept_;
  std::uint64_t kept_bytes_ = 0;
};

}  // namespace clfit::memory
