#include "memory/pinned.hpp"

#include <utility>

namespace clfit::memory {

PinnedBytes::PinnedBytes(const device::Device& device, device::QueueHandle queue, std::size_t size_bytes)
    : queue_(std::move(queue)) {
  cl_int status = CL_SUCCESS;
  buffer_ = device::make_buffer(device.context(), CL_MEM_ALLOC_HOST_PTR, size_bytes, nullptr, &status);
  device::check(status, "allocate pinned host memory");
  void* mapped = device::map_buffer(queue_(), buffer_(), CL_MAP_READ | CL_MAP_WRITE, size_bytes, &status);
  device::check(status, "map pinned host memory");
  bytes_ = {static_cast<std::byte*>(mapped), size_bytes};
}

PinnedBytes::~PinnedBytes() {
  device::enqueue_unmap(queue_(), buffer_(), bytes_.data());
  device::finish(queue_());
}

}  // namespace clfit::memory
