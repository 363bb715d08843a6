// Builds a launch's kernel for one device, sets its arguments for each step, and launches it.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "exec/engine_state.hpp"
#include "exec/stream/launcher.hpp"
#include "launch/bound_launch.hpp"
#include "launch/kernel_state.hpp"

namespace clfit::launch {

struct PlacedGrid {
  exec::Grid grid;
  /// What a patched kernel adds to its native ids, which some runtimes mistreat from 2^31 on.
  plan::Extents id_base{};
};

/// A patched kernel gets a bias for each host array: the offset in the whole array at which the step's buffer
/// starts. It subtracts that from its pointer, so that its indices mean what they would in one launch.
///
/// The caller holds the device's mutex.
class StepKernels {
 public:
  /// Tells `launch` where in each array a buffer may start. Both arguments must outlive this object.
  StepKernels(const detail::KernelState& kernel, BoundLaunch& launch);

  /// Builds the kernels of the plan's first step. Later steps rarely need others.
  void build(const plan::Plan& plan);
  /// `margin_bytes` is empty, or says for each array how many bytes its buffer has before the window's own
  /// buffer would start. Each entry is zero, or passes can_skip_margin().
  void launch_step(const plan::Plan& plan, std::size_t step, std::span<const cl_mem> buffers,
                   exec::Launcher& launcher, std::span<const std::uint64_t> margin_bytes = {});

  /// If the plan is a single step on device arrays alone, this sets all its arguments and returns true.
  bool prepare_direct(const plan::Plan& plan);
  /// Puts such a plan on the engine's queue, and returns the event of its last kernel.
  device::EventHandle enqueue_direct(const plan::Plan& plan);

  /// Whether the array's bias can move the kernel's pointer past a margin of that size.
  [[nodiscard]] bool can_skip_margin(std::size_t array, std::uint64_t margin_bytes) const;
  /// Returns the function for exec::Binding::place, which is empty on a device that needs none. The function
  /// keeps this object's address.
  std::function<void(cl_mem)> placer_of(std::size_t array);

 private:
  /// The array's bias must be a multiple of this.
  [[nodiscard]] std::uint64_t pointee_bytes(std::size_t array) const;
  void add_bias(std::size_t array);
  const device::KernelHandle& kernel_for(const plan::Extents& id_base);
  /// Returns the NDRanges that together run exactly the step's work-items; a task gets one work-item. A
  /// partial work-group is a launch of its own, as OpenCL 1.2 has none, except that a rebased kernel that may
  /// ask for its global size gets a local size that divides the step.
  [[nodiscard]] std::vector<PlacedGrid> grids_of(const plan::Plan& plan, std::size_t step) const;
  void set_argument(const device::KernelHandle& kernel, std::size_t parameter, std::size_t size_bytes,
                    const void* value) const;
  void set_step_arguments(const device::KernelHandle& kernel, const plan::Plan& plan, std::size_t step,
                          std::span<const cl_mem> buffers, std::span<const std::uint64_t> margin_bytes) const;

  const detail::KernelState& kernel_;
  detail::DeviceState& device_;
  BoundLaunch& bound_;
  std::vector<std::size_t> biased_arrays_;
  std::map<plan::Extents, device::KernelHandle> kernels_;
  std::vector<std::pair<const device::KernelHandle*, exec::Grid>> direct_launches_;
  /// It is false once a step of another plan has given the kernels its own count() or start().
  bool has_direct_values_ = false;
};

}  // namespace clfit::launch
