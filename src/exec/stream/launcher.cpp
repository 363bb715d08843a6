#include "exec/stream/launcher.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace clfit::exec {

device::EventHandle enqueue_kernel(const device::Device& device, const device::KernelHandle& kernel,
                                   std::string_view name, const Grid& grid, device::WaitList after) {
  device.keep_order();
  const bool has_offset = grid.offset != std::array<std::size_t, 3>{};
  device::EventHandle event;
  const cl_int status = device::enqueue_range(
      device.kernel_queue(), kernel(), grid.dimensions, has_offset ? grid.offset.data() : nullptr,
      grid.global.data(), grid.local[0] > 0 ? grid.local.data() : nullptr, after, &event());
  if (status != CL_SUCCESS) {
    const auto sides = [&](const auto& sizes) {
      return fmt::join(sizes.begin(), sizes.begin() + grid.dimensions, " x ");
    };
    device::fail_call(status, fmt::format("launch kernel \"{}\" on {} work-items in groups of {}", name,
                                          sides(grid.global), sides(grid.local)));
  }
  return event;
}

void Launcher::launch(const device::KernelHandle& kernel, std::string_view name, const Grid& grid) {
  // The upload queue runs in order, so its last command stands for all; later kernels follow the first.
  device::WaitList after;
  const auto last = std::find_if(commands_.rbegin(), commands_.rend(),
                                 [](const Command& command) { return !command.staged; });
  if (last != commands_.rend() && last->lane == TraceSpan::Lane::upload) after.events = {&last->event(), 1};
  device::EventHandle event = enqueue_kernel(device_, kernel, name, grid, after);
  commands_.push_back({std::move(event), TraceSpan::Lane::kernel, name});
}

}  // namespace clfit::exec
