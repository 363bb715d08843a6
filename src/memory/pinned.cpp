#include "memory/pinned.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"

namespace clfit::memory {

PinnedBytes::PinnedBytes(const device::Device& device, cl::CommandQueue queue, std::size_t size_bytes)
    : queue_(std::move(queue)) {
  cl_int status = CL_SUCCESS;
  buffer_ = cl::Buffer(clCreateBuffer(device.context(), CL_MEM_ALLOC_HOST_PTR, size_bytes, nullptr, &status));
  device::check(status, "allocate pinned host memory");
  void* mapped = clEnqueueMapBuffer(queue_(), buffer_(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size_bytes,
                                    0, nullptr, nullptr, &status);
  device::check(status, "map pinned host memory");
  bytes_ = {static_cast<std::byte*>(mapped), size_bytes};
}

PinnedBytes::~PinnedBytes() {
  clEnqueueUnmapMemObject(queue_(), buffer_(), bytes_.data(), 0, nullptr, nullptr);
  clFinish(queue_());
}

}  // namespace clfit::memory
