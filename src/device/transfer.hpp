// Commands that move bytes between the host and a buffer. None blocks: the host's bytes must stay alive
// and untouched until the event completes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/region.hpp"
#include "device/opencl.hpp"

namespace clfit::device {

/// A region of a host array and its place in a buffer.
struct Copy {
  std::byte* host_array;
  Region region;
  cl_mem buffer;
  std::uint64_t buffer_offset_bytes = 0;
  /// Whether the region's rows lie back to back in the buffer, or at the host's pitches.
  bool packed = true;
};

EventHandle upload(const QueueHandle& queue, const Copy& copy);
EventHandle download(const QueueHandle& queue, const Copy& copy, WaitList after);

EventHandle fill_with_zeros(const QueueHandle& queue, cl_mem buffer, const Interval& bytes);

/// Copies some bytes of one buffer to another, or to a place in the same one that they do not overlap.
EventHandle copy_on_device(const QueueHandle& queue, cl_mem from, const Interval& bytes, cl_mem to,
                           std::uint64_t to_offset_bytes);

/// Fills some bytes of a buffer with copies of `element`, which crosses the bus once. The queue must run its
/// commands in order.
std::vector<EventHandle> repeat(const QueueHandle& queue, cl_mem buffer, const Interval& bytes,
                                std::span<const std::byte> element);

/// Makes some bytes of a buffer a buffer of their own. They must start at a multiple of the device's
/// alignment.
BufferHandle sub_buffer(cl_mem parent, const Interval& bytes);

struct Mapping {
  EventHandle event;
  cl_mem buffer = nullptr;
  void* host = nullptr;
};

/// Makes kernels' writes to a buffer over host memory visible in that memory.
Mapping publish(const QueueHandle& queue, cl_mem buffer, const Interval& bytes, WaitList after);
/// Unmaps and waits for that. The mapping's event must have completed: Mesa refuses to unmap before that.
void unmap(const QueueHandle& queue, const Mapping& mapping);

}  // namespace clfit::device
