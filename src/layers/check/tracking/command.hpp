// What all clEnqueue calls have in common: a queue, a wait list, an event, and memory that they use.
#pragma once

#include "base/element_type.hpp"
#include "layers/check/call.hpp"

namespace clfit::layer {

class EnqueuedCommand {
 public:
  Call& call;

  /// Checks the wait list, and gives the command its place in the order.
  explicit EnqueuedCommand(Call& enqueue_call, Fence fence = Fence::none);

  /// Returns null if the layer does not know the queue.
  [[nodiscard]] QueueRecord* queue() const { return queue_.get(); }
  [[nodiscard]] const Clock& clock() const { return clock_; }
  [[nodiscard]] const Stamp& stamp() const { return stamp_; }

  /// Checks that `memory` suits the queue: its context, and the alignment of a sub-buffer.
  void check_placement(const MemoryRecord& memory);

  /// Checks a use of `memory` against unfinished commands that nothing orders before this one, and against
  /// mappings, and remembers it if the command is accepted.
  void use(const std::shared_ptr<MemoryRecord>& memory, AccessedBytes accessed, bool is_write,
           std::shared_ptr<const KernelFacts> kernel = {}, std::size_t parameter = 0);
  /// Call this for a map or an unmap, which may overlap other mappings.
  void ignore_mappings() { ignores_mappings_ = true; }

  /// Forwards the call, and returns whether the driver accepted it. `label` names it in the trace.
  bool submit(bool is_blocking = false, std::string_view label = {});

 private:
  void check_conflict(const PendingAccess& earlier, const PendingAccess& later, const MemoryRecord& memory);
  void check_mappings(const PendingAccess& access, const MemoryRecord& memory);

  std::shared_ptr<QueueRecord> queue_;
  const Word* event_result_ = nullptr;
  Clock clock_;
  Stamp stamp_;
  bool ignores_mappings_ = false;
  bool has_reported_use_ = false;
  std::vector<std::pair<std::shared_ptr<BufferStorage>, PendingAccess>> uses_;
};

/// The bytes of `box`, which is in the coordinates of the storage.
AccessedBytes bytes_of(const ByteBox& box);

/// Whether two commands touch the same bytes.
Seen overlap_of(const AccessedBytes& a, const AccessedBytes& b);

/// Reports if the host waits for a command of `queue` that follows an unflushed command of another queue.
void check_flushed(Call& call, const Clock& awaited, const QueueRecord& queue);

/// Checks the count and the pointer of a wait list, and returns the events that the layer knows.
std::vector<std::shared_ptr<EventRecord>> checked_events(Call& call, cl_uint count, const cl_event* events);

/// Ends the fix for a count that was given in place of a size, as in "8 * sizeof(float) = 32.".
inline std::string describe_size(std::uint64_t count, const ElementType& type) {
  return fmt::format("{} * sizeof({}) = {}.", count, opencl_name(type), count * type.size_bytes);
}

}  // namespace clfit::layer
