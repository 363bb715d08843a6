#include "device/pinned.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/bytes.hpp"

namespace clfit::device {

PinnedBytes::PinnedBytes(const Device& device, cl::CommandQueue queue, std::size_t size_bytes)
    : queue_(std::move(queue)) {
  cl_int status = CL_SUCCESS;
  buffer_ = cl::Buffer(clCreateBuffer(device.context(), CL_MEM_ALLOC_HOST_PTR, size_bytes, nullptr, &status));
  check(status, "allocate pinned host memory");
  void* mapped = clEnqueueMapBuffer(queue_(), buffer_(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size_bytes,
                                    0, nullptr, nullptr, &status);
  check(status, "map pinned host memory");
  bytes_ = {static_cast<std::byte*>(mapped), size_bytes};
}

PinnedBytes::~PinnedBytes() {
  clEnqueueUnmapMemObject(queue_(), buffer_(), bytes_.data(), 0, nullptr, nullptr);
  clFinish(queue_());
}

std::shared_ptr<PinnedBytes> PinnedPool::borrow(std::size_t size_bytes) {
  constexpr std::size_t most_pool_bytes = 768_MiB;
  const auto is_free = [](const std::shared_ptr<PinnedBytes>& block) { return block.use_count() == 1; };
  std::size_t lent_bytes = 0;
  for (const std::shared_ptr<PinnedBytes>& block : blocks_) {
    if (!is_free(block)) {
      lent_bytes += block->bytes().size();
    } else if (block->bytes().size() >= size_bytes) {
      return block;
    }
  }
  // Windows of nearly the same size share blocks.
  const std::size_t grain_bytes = divide_up(std::bit_ceil(size_bytes), 8);
  const std::size_t block_bytes = divide_up(size_bytes, grain_bytes) * grain_bytes;
  if (block_bytes > most_pool_bytes - lent_bytes || block_bytes > device_.info.limits.max_alloc_bytes)
    return nullptr;
  std::erase_if(blocks_, is_free);
  try {
    return blocks_.emplace_back(std::make_shared<PinnedBytes>(device_, device_.download_queue, block_bytes));
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace clfit::device
