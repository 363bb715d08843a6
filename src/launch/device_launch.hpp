// A checked launch on one device: its plans, and its kernels for each step.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "exec/engine_state.hpp"
#include "exec/operation.hpp"
#include "launch/bound_launch.hpp"
#include "launch/grids.hpp"
#include "launch/kernel_state.hpp"
#include "plan/launch/windows.hpp"

namespace clfit::launch {

/// The caller holds the device's mutex.
class DeviceLaunch {
 public:
  /// `launch` comes from bind_arguments(), perhaps with more dimensions marked as uncuttable.
  DeviceLaunch(std::shared_ptr<detail::KernelState> kernel, BoundLaunch launch);
  DeviceLaunch(const DeviceLaunch&) = delete;
  DeviceLaunch& operator=(const DeviceLaunch&) = delete;

  [[nodiscard]] const BoundLaunch& bound() const { return bound_; }
  [[nodiscard]] const detail::KernelState& kernel() const { return *kernel_; }

  /// Refuses windows that the plan's slices plainly reach past, or adds warnings.
  void check(const plan::Plan& plan, std::vector<Finding>& warnings) const;
  /// The job keeps this object's address.
  exec::PlannedJob job_for(const std::shared_ptr<const plan::Plan>& plan);
  /// Builds the kernels of the plan's first step. If that is the whole launch and needs no transfers, returns
  /// them with their arguments set.
  std::vector<std::pair<const cl::Kernel*, exec::Grid>> build(const plan::Plan& plan);

  /// For the engine's present budget, with room for margins around the windows.
  [[nodiscard]] plan::Plan make_plan(std::uint64_t margin_bytes) const;
  /// `window` holds the step's window of the array as it lies on the device, from its region's first byte.
  void read_window(const plan::Plan& plan, std::size_t step, std::size_t array,
                   std::span<std::byte> window) const;
  void write_window(std::size_t array, const Box& box, const Region& region,
                    std::span<const std::byte> window, const exec::Store& store) const;
  /// `margin_bytes` is empty, or has for each array the bytes that its buffer has before the window's own
  /// buffer would start. Each is zero, or passes can_skip_margin().
  void launch_step(const plan::Plan& plan, std::size_t step, std::span<const cl_mem> buffers,
                   exec::Launcher& launcher, std::span<const std::uint64_t> margin_bytes = {});
  /// Whether the kernel is patched so that it can move the array's pointer past a margin of that size.
  [[nodiscard]] bool can_skip_margin(std::size_t array, std::uint64_t margin_bytes) const;
  /// The function for exec::Binding::place; empty on a device that needs none. It keeps this object's
  /// address.
  std::function<void(cl_mem)> placer_of(std::size_t array);
  /// Outputs start as zeros or identities: device arrays and merged ones are set before a run, and what no
  /// window reached is cleared after it, which takes no mutex.
  void start_outputs() const;
  void clear_unreached_outputs(std::span<const Output> written) const;

 private:
  /// The array's bias must be a multiple of this.
  [[nodiscard]] std::uint64_t pointee_bytes(std::size_t array) const;
  void add_bias(std::size_t array);
  [[nodiscard]] std::string unsplittable_reason(const plan::Plan& plan) const;
  const cl::Kernel& kernel_for(const plan::Extents& id_base);
  [[nodiscard]] std::vector<PlacedGrid> grids_of(const plan::Plan& plan, std::size_t step) const;
  void set_argument(const cl::Kernel& kernel, std::size_t parameter, std::size_t size_bytes,
                    const void* value) const;
  void set_step_arguments(const cl::Kernel& kernel, const plan::Plan& plan, std::size_t step,
                          std::span<const cl_mem> buffers, std::span<const std::uint64_t> margin_bytes) const;

  std::shared_ptr<detail::KernelState> kernel_;
  detail::DeviceState& engine_;
  BoundLaunch bound_;
  /// Only where offset tables are rebased.
  std::optional<plan::KernelWindows> windows_;
  /// The arrays whose pointers the patched kernel moves back to where the whole array would start.
  std::vector<std::size_t> biased_arrays_;
  std::map<plan::Extents, cl::Kernel> kernels_;
};

}  // namespace clfit::launch
