// Enqueueing a step's kernels.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

#include "base/arithmetic.hpp"
#include "device/device.hpp"
#include "exec/stream/command.hpp"

namespace clfit::exec {

/// One NDRange, in work-items. A local size of zero leaves the choice to the runtime.
struct Grid {
  cl_uint dimensions = 1;
  std::array<std::size_t, 3> global{1, 1, 1};
  std::array<std::size_t, 3> local{0, 0, 0};
  std::array<std::size_t, 3> offset{0, 0, 0};
};

/// A 1-D grid of whole groups that covers `items`.
inline Grid line_of(std::size_t items, std::size_t group_items) {
  return {.global = {round_up(items, group_items), 1, 1}, .local = {group_items, 1, 1}};
}

/// Runs `kernel` after the commands in `after` and those already on the kernel queue.
cl::Event enqueue_kernel(const device::Device& device, const cl::Kernel& kernel, std::string_view name,
                         const Grid& grid, device::WaitList after = {});

/// Sets a kernel's arguments from the first on.
template <class... Values>
void set_arguments(const cl::Kernel& kernel, const Values&... values) {
  cl_uint index = 0;
  const auto set = [&](const auto& value) {
    if constexpr (requires { value.data(); }) {
      device::check(clSetKernelArg(kernel(), index++, value.size(), value.data()), "set a kernel argument");
    } else {
      // NOLINTNEXTLINE(bugprone-sizeof-expression): a cl_mem is a pointer.
      device::check(clSetKernelArg(kernel(), index++, sizeof value, &value), "set a kernel argument");
    }
  };
  (set(values), ...);
}

/// Runs a step's kernels in turn, once its windows have arrived.
class Launcher {
 public:
  /// `commands` holds the step's uploads, of which the staged ones have ended, and receives its kernels.
  Launcher(const device::Device& device, std::vector<Command>& commands)
      : device_(device), commands_(commands) {}

  /// `name` must outlive the run.
  void launch(const cl::Kernel& kernel, std::string_view name, const Grid& grid);

 private:
  const device::Device& device_;
  std::vector<Command>& commands_;
};

}  // namespace clfit::exec
