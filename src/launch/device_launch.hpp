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
#include "launch/source/inference.hpp"
#include "launch/step_kernels.hpp"
#include "plan/launch/windows.hpp"

namespace clfit::launch {

/// The caller holds the device's mutex.
class DeviceLaunch {
 public:
  /// `launch` comes from bind_arguments() for the same kernel. `first` is the same launch on the engine's
  /// first device, unless this is that one. A verified launch of a kernel from source keeps to the declared
  /// windows, and fails at the first access outside one.
  DeviceLaunch(std::shared_ptr<detail::KernelState> kernel, BoundLaunch launch,
               const DeviceLaunch* first = nullptr, bool is_verified = false);
  DeviceLaunch(const DeviceLaunch&) = delete;
  DeviceLaunch& operator=(const DeviceLaunch&) = delete;

  [[nodiscard]] const BoundLaunch& bound() const { return bound_; }
  [[nodiscard]] const detail::KernelState& kernel() const { return *kernel_; }
  [[nodiscard]] StepKernels& kernels() { return kernels_; }
  /// It is null if the plans follow declared windows, as for a binary.
  [[nodiscard]] const Inference* inference() const { return inference_ ? &*inference_ : nullptr; }

  /// Swaps `bytes` with those of the fixed value at this position, which have the same size.
  void swap_value(std::size_t position, std::vector<std::byte>& bytes) {
    bound_.fixed_values[position].bytes.swap(bytes);
  }
  /// Keeps further plans from cutting along the dimensions that have a bit.
  void keep_whole(unsigned dimensions, const std::string& reason);

  /// Plans for the device's present budget. Declared windows get `margin_bytes` on either side.
  [[nodiscard]] plan::LaunchPlan make_plan(std::uint64_t margin_bytes = 0) const;
  /// `whole` is the plan that the job was first cut by.
  [[nodiscard]] plan::LaunchPlan plan_pieces(const plan::Request& request,
                                             const plan::LaunchPlan& whole) const;
  /// Refuses a plan whose slices would plainly go wrong, or adds warnings.
  void check(const plan::Plan& plan, std::vector<Finding>& warnings);
  /// The result keeps this object's address. Its `build` adds `warnings` to the report.
  exec::PlannedJob planned_job(const std::shared_ptr<const plan::LaunchPlan>& plan,
                               std::vector<Finding> warnings = {});

  /// `window` holds one of the step's windows as it lies on the device, from its region's first byte. `part`
  /// counts the plan's arrays.
  void read_window(const plan::Plan& plan, std::size_t step, std::size_t part,
                   std::span<std::byte> window) const;
  void write_window(std::size_t array, const Box& box, const Region& region,
                    std::span<const std::byte> window, const exec::Store& store) const;

 private:
  /// A binary's windows may depend on the limits, so a piece from elsewhere may be cut where they allow none.
  void check_cuts(const plan::Plan& plan) const;
  [[nodiscard]] std::string unsplittable_reason(const plan::LaunchPlan& plan) const;
  [[nodiscard]] exec::Binding binding_of(const plan::LaunchPlan& plan, std::size_t part);
  void launch_step(const plan::LaunchPlan& plan, std::size_t step, std::span<const cl_mem> buffers,
                   exec::Launcher& launcher);

  std::shared_ptr<detail::KernelState> kernel_;
  detail::DeviceState& device_;
  BoundLaunch bound_;
  std::optional<Inference> inference_;
  StepKernels kernels_;
  /// It is needed only to rebase offset tables.
  std::optional<plan::KernelWindows> windows_;
};

}  // namespace clfit::launch
