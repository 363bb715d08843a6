#include "bench/bus.hpp"

#include "base/bytes.hpp"
#include "bench/results.hpp"
#include "exec/engine_state.hpp"

namespace clfit::bench {
namespace {

constexpr std::uint64_t pinned_bytes = 256_MiB;

}  // namespace

PinnedBus::PinnedBus(const Engine& engine) {
  const device::Device& opened = device_state(engine).device;
  for (Direction& direction : directions_) {
    direction.queue = opened.make_queue(false);
    direction.on_device = device::BufferHandle(
        clCreateBuffer(opened.context(), CL_MEM_READ_WRITE, pinned_bytes, nullptr, nullptr));
    direction.pinned = device::BufferHandle(
        clCreateBuffer(opened.context(), CL_MEM_ALLOC_HOST_PTR, pinned_bytes, nullptr, nullptr));
    cl_int status = CL_SUCCESS;
    direction.host =
        clEnqueueMapBuffer(direction.queue(), direction.pinned(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                           pinned_bytes, 0, nullptr, nullptr, &status);
    device::check(status, "pin the peer's memory");
  }
}

PinnedBus::~PinnedBus() {
  for (const Direction& direction : directions_) {
    clEnqueueUnmapMemObject(direction.queue(), direction.pinned(), direction.host, 0, nullptr, nullptr);
    clFinish(direction.queue());
  }
}

double PinnedBus::seconds_to_move(std::uint64_t upload_bytes, std::uint64_t download_bytes) const {
  const auto move_part = [](auto enqueue, const Direction& direction, std::uint64_t& left_bytes) {
    const std::uint64_t bytes = std::min(left_bytes, pinned_bytes);
    if (bytes == 0) return;
    device::check(enqueue(direction.queue(), direction.on_device(), CL_FALSE, 0, bytes, direction.host, 0,
                          nullptr, nullptr),
                  "move the peer's bytes");
    clFlush(direction.queue());
    left_bytes -= bytes;
  };
  return seconds_of([&] {
    while (upload_bytes + download_bytes > 0) {
      move_part(clEnqueueWriteBuffer, directions_[0], upload_bytes);
      move_part(clEnqueueReadBuffer, directions_[1], download_bytes);
    }
    for (const Direction& direction : directions_) clFinish(direction.queue());
  });
}

}  // namespace clfit::bench
