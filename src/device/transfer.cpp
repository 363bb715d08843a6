#include "device/transfer.hpp"

#include <algorithm>
#include <array>
#include <string_view>

namespace clfit::device {
namespace {

/// Calls a function whose last parameter receives the command's event, and checks its status.
template <class Enqueue, class... Arguments>
EventHandle enqueue_checked(std::string_view action, Enqueue enqueue, Arguments... arguments) {
  EventHandle event;
  check(enqueue(arguments..., &event()), action);
  return event;
}

/// Calls `enqueue`, a clEnqueue...BufferRect, for the copy.
template <class Enqueue>
EventHandle copy_rectangles(Enqueue enqueue, const QueueHandle& queue, const Copy& copy, WaitList after) {
  const Region& region = copy.region;
  // OpenCL wants the planes a whole number of rows apart; any others go one plane at a time.
  const bool at_once = region.plane_pitch_bytes % region.row_pitch_bytes == 0;
  const std::size_t row_pitch = copy.packed ? region.row_bytes : region.row_pitch_bytes;
  const std::size_t plane_pitch = copy.packed ? region.row_bytes * region.rows : region.plane_pitch_bytes;
  const std::array<std::size_t, 3> host_origin{0, 0, 0};
  const std::array<std::size_t, 3> extent{region.row_bytes, region.rows, at_once ? region.planes : 1};
  EventHandle event;
  for (std::uint64_t plane = 0; plane < region.planes; plane += extent[2]) {
    const std::array<std::size_t, 3> buffer_origin{copy.buffer_offset_bytes + plane * plane_pitch, 0, 0};
    cl_event enqueued = nullptr;
    check(enqueue(queue(), copy.buffer, CL_FALSE, buffer_origin.data(), host_origin.data(), extent.data(),
                  row_pitch, extent[2] > 1 ? plane_pitch : 0, region.row_pitch_bytes,
                  extent[2] > 1 ? region.plane_pitch_bytes : 0,
                  copy.host_array + region.offset_bytes + plane * region.plane_pitch_bytes, after.size(),
                  after.data(), &enqueued),
          "enqueue a rectangular transfer");
    // Only the last event goes to the caller, so the earlier ones are checked here.
    if (event() != nullptr) check(outcome_of(event), "transfer a plane of a window");
    event = EventHandle(enqueued);
  }
  return event;
}

}  // namespace

EventHandle upload(const QueueHandle& queue, const Copy& copy) {
  if (!copy.region.contiguous()) return copy_rectangles(driver.clEnqueueWriteBufferRect, queue, copy, {});
  return enqueue_checked("enqueue an upload", write_buffer, queue(), copy.buffer, copy.buffer_offset_bytes,
                         copy.region.row_bytes, copy.host_array + copy.region.offset_bytes);
}

EventHandle download(const QueueHandle& queue, const Copy& copy, WaitList after) {
  if (!copy.region.contiguous()) return copy_rectangles(driver.clEnqueueReadBufferRect, queue, copy, after);
  return enqueue_checked("enqueue a download", driver.clEnqueueReadBuffer, queue(), copy.buffer, CL_FALSE,
                         copy.buffer_offset_bytes, copy.region.row_bytes,
                         copy.host_array + copy.region.offset_bytes, after.size(), after.data());
}

EventHandle fill_with_zeros(const QueueHandle& queue, cl_mem buffer, const Interval& bytes) {
  // XRT does not copy the pattern, and reads it after the call has returned. So it is never freed.
  static constexpr std::array<std::uint8_t, 16> pattern{};
  // Runtimes fill one pattern at a time, so the widest that the bounds allow is the fastest.
  std::size_t pattern_bytes = pattern.size();
  while ((bytes.begin | bytes.end) % pattern_bytes != 0) pattern_bytes /= 2;
  return enqueue_checked("enqueue a fill", driver.clEnqueueFillBuffer, queue(), buffer, pattern.data(),
                         pattern_bytes, bytes.begin, bytes.size(), 0, nullptr);
}

EventHandle copy_on_device(const QueueHandle& queue, cl_mem from, const Interval& bytes, cl_mem to,
                           std::uint64_t to_offset_bytes) {
  return enqueue_checked("enqueue a copy on the device", driver.clEnqueueCopyBuffer, queue(), from, to,
                         bytes.begin, to_offset_bytes, bytes.size(), 0, nullptr);
}

std::vector<EventHandle> repeat(const QueueHandle& queue, cl_mem buffer, const Interval& bytes,
                                std::span<const std::byte> element) {
  std::vector<EventHandle> events{upload(
      queue, {const_cast<std::byte*>(element.data()), {.row_bytes = element.size()}, buffer, bytes.begin})};
  for (std::uint64_t filled_bytes = element.size(); filled_bytes < bytes.size(); filled_bytes *= 2) {
    const Interval start{bytes.begin, bytes.begin + std::min(filled_bytes, bytes.size() - filled_bytes)};
    events.push_back(copy_on_device(queue, buffer, start, buffer, bytes.begin + filled_bytes));
  }
  return events;
}

BufferHandle sub_buffer(cl_mem parent, const Interval& bytes) {
  const cl_buffer_region region{bytes.begin, bytes.size()};
  return call_checked<BufferHandle>("make a sub-buffer", driver.clCreateSubBuffer, parent, 0,
                                    CL_BUFFER_CREATE_TYPE_REGION, &region);
}

Mapping publish(const QueueHandle& queue, cl_mem buffer, const Interval& bytes, WaitList after) {
  Mapping mapping{.buffer = buffer};
  mapping.host =
      call_checked<void*>("map a buffer", driver.clEnqueueMapBuffer, queue(), buffer, CL_FALSE, CL_MAP_READ,
                          bytes.begin, bytes.size(), after.size(), after.data(), &mapping.event());
  return mapping;
}

void unmap(const QueueHandle& queue, const Mapping& mapping) {
  const EventHandle event =
      enqueue_checked("unmap a buffer", enqueue_unmap, queue(), mapping.buffer, mapping.host);
  check(outcome_of(event), "unmap a buffer");
}

}  // namespace clfit::device
