// A checked launch on one device: its plans, and how the executor gets each step's windows.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "exec/engine_state.hpp"
#include "exec/operation.hpp"
#include "launch/bound_launch.hpp"
#include "launch/kernel_state.hpp"
#include "launch/step_kernels.hpp"
#include "plan/launch/windows.hpp"

namespace clfit::launch {

/// The caller holds the device's mutex.
class DeviceLaunch {
 public:
  /// `launch` comes from bind_arguments() for the same kernel.
  DeviceLaunch(std::shared_ptr<detail::KernelState> kernel, BoundLaunch launch);
  DeviceLaunch(const DeviceLaunch&) = delete;
  DeviceLaunch& operator=(const DeviceLaunch&) = delete;

  [[nodiscard]] const BoundLaunch& bound() const { return bound_; }
  [[nodiscard]] const detail::KernelState& kernel() const { return *kernel_; }
  [[nodiscard]] StepKernels& kernels() { return kernels_; }

  /// Refuses windows that the plan's slices plainly reach past, or adds warnings.
  void check(const plan::Plan& plan, std::vector<Finding>& warnings) const;
  /// The result keeps this object's address.
  exec::PlannedJob planned_job(const std::shared_ptr<const plan::Plan>& plan);

  /// Plans for the device's present budget, with `margin_bytes` on either side of each window.
  [[nodiscard]] plan::Plan make_plan(std::uint64_t margin_bytes) const;
  /// `window` holds the step's window of the array as it lies on the device, from its region's first byte.
  void read_window(const plan::Plan& plan, std::size_t step, std::size_t array,
                   std::span<std::byte> window) const;
  void write_window(std::size_t array, const Box& box, const Region& region,
                    std::span<const std::byte> window, const exec::Store& store) const;

 private:
  [[nodiscard]] std::string unsplittable_reason(const plan::Plan& plan) const;

  std::shared_ptr<detail::KernelState> kernel_;
  detail::DeviceState& device_;
  BoundLaunch bound_;
  StepKernels kernels_;
  /// It is needed only to rebase offset tables.
  std::optional<plan::KernelWindows> windows_;
};

}  // namespace clfit::launch
