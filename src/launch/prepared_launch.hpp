// A checked launch with its plan and its kernels, ready to run any number of times on an engine's devices.
#pragma once

#include <memory>
#include <vector>

#include "launch/device_launch.hpp"

namespace clfit::detail {

/// Lives in a shared_ptr. The arguments must outlive its runs.
class PreparedLaunch : public exec::Operation, public std::enable_shared_from_this<PreparedLaunch> {
 public:
  PreparedLaunch(const std::shared_ptr<KernelState>& kernel, const Range& range,
                 std::span<const Argument> arguments);

  /// For the engine's first device.
  [[nodiscard]] const plan::Plan& whole_plan() const { return *whole_plan_; }
  [[nodiscard]] launch::DeviceLaunch& on_first_device() const { return *launches_.front(); }
  /// A report starts with these.
  [[nodiscard]] std::vector<Finding> warnings() const override { return warnings_; }

  Event enqueue();
  Report run();
  Report verify();

 private:
  struct InputCopy {
    cl::Buffer original;
    DeviceBytes copy;
  };

  /// Makes the kernel read that device array from a buffer of its own. The caller holds no mutex.
  void give_copy(launch::BoundLaunch& bound, std::size_t array);
  /// Fills those buffers for one run. The caller holds the device's mutex.
  void copy_inputs() const;

  void open(const Engine& device) override;
  exec::PlannedJob plan(const Engine& device, const plan::Request& request) override;
  void describe(exec::JobDescription& description) const override;
  void conclude(const exec::JobContext& context, std::span<const Output> written) override;

  std::shared_ptr<KernelState> kernel_;
  /// Kept only for the engine's further devices, and for other ranks to compare.
  Range range_;
  std::vector<Argument> arguments_;
  std::vector<InputCopy> input_copies_;
  /// By seat, each guarded by its device's mutex.
  std::vector<std::unique_ptr<launch::DeviceLaunch>> launches_;
  std::shared_ptr<const plan::Plan> whole_plan_;
  std::vector<Finding> warnings_;
  /// The whole launch, with its arguments set, if it needs no transfers and no watching; else empty.
  std::vector<std::pair<const cl::Kernel*, exec::Grid>> direct_launches_;
};

}  // namespace clfit::detail
