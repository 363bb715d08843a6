// A checked launch with its plan and its kernels, ready to run any number of times on an engine's devices.
#pragma once

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "launch/device_launch.hpp"

namespace clfit::detail {

/// The caller's arrays must outlive its runs. Its plans hold only while the offset tables stay as they are.
class PreparedLaunch : public exec::Operation {
 public:
  /// The arguments come from launch::resolve_arguments().
  PreparedLaunch(const std::shared_ptr<KernelState>& kernel, Range range,
                 std::vector<ArgumentData> arguments);

  [[nodiscard]] const Engine& engine() const { return kernel_->engine; }
  /// Whether the offset tables are as they were when the launch was planned. It reads each of them whole.
  [[nodiscard]] bool has_same_tables() const;
  /// The plan for the engine's first device.
  [[nodiscard]] const plan::Plan& whole_plan() const { return *whole_plan_; }
  [[nodiscard]] launch::DeviceLaunch& on_first_device() const { return *launches_.front(); }

  /// Whether the launch needs neither transfers nor the executor's watch, so that enqueue_direct() can run
  /// it.
  [[nodiscard]] bool is_direct() const { return is_direct_; }
  Event enqueue_direct();

  void open(const Engine& device) override;
  exec::PlannedJob plan(const Engine& device, const plan::Request& request) override;
  void describe(exec::JobDescription& description) const override;
  [[nodiscard]] std::vector<Finding> warnings() const override { return warnings_; }
  void begin(const exec::JobContext& context) override;
  void conclude(const exec::JobContext& context, std::span<const Output> written) override;

 private:
  struct InputCopy {
    cl_mem original = nullptr;
    DeviceBytes copy;
  };
  struct HashedTable {
    OffsetTable table;
    std::uint64_t hash = 0;
  };

  /// Makes the kernel read that device array from a buffer of its own. The caller holds no mutex.
  void give_copy(launch::BoundLaunch& bound, std::size_t array);
  /// Fills those buffers, clears the outputs that are device arrays, and fills merged ones with their
  /// identity. The caller holds the device's mutex.
  void start_arrays() const;
  /// Checks a plan with cuts that the first did not make, and returns the warnings that are new.
  std::vector<Finding> check_further_plan(const launch::DeviceLaunch& launch, const plan::Plan& plan) const;
  /// Plans again if device arrays have taken memory that the plan needs. The caller holds the device's mutex.
  void fit_whole_plan();

  std::shared_ptr<KernelState> kernel_;
  const Range range_;
  const std::vector<ArgumentData> arguments_;
  std::vector<HashedTable> tables_;
  std::vector<InputCopy> input_copies_;
  /// It has an entry for each of the engine's devices, guarded by that device's mutex.
  std::vector<std::shared_ptr<launch::DeviceLaunch>> launches_;
  std::shared_ptr<const plan::Plan> whole_plan_;
  std::vector<Finding> warnings_;
  bool is_direct_ = false;
  /// What each merged output file held before the one run that it belongs to, by the array's position.
  std::map<std::size_t, std::vector<std::byte>> merged_inputs_;
};

/// A prepared launch behind a Job, which may outlive a change to an offset table, and then refuses to run.
class LaunchJob : public exec::Operation {
 public:
  explicit LaunchJob(std::shared_ptr<PreparedLaunch> prepared) : prepared_(std::move(prepared)) {}

  void open(const Engine& device) override { prepared_->open(device); }
  exec::PlannedJob plan(const Engine& device, const plan::Request& request) override {
    return prepared_->plan(device, request);
  }
  void describe(exec::JobDescription& description) const override { prepared_->describe(description); }
  [[nodiscard]] std::vector<Finding> warnings() const override { return prepared_->warnings(); }
  void begin(const exec::JobContext& context) override;
  void conclude(const exec::JobContext& context, std::span<const Output> written) override {
    prepared_->conclude(context, written);
  }

 protected:
  [[nodiscard]] PreparedLaunch& prepared() const { return *prepared_; }

 private:
  std::shared_ptr<PreparedLaunch> prepared_;
};

}  // namespace clfit::detail

namespace clfit::launch {

/// The job runs the launch in several slices, each with true data around its windows and again with poison
/// there. It fails with "window-too-narrow" or "buffer-overrun" if that changes a result, or if the kernel
/// writes to the margins.
Job verifying_job(const std::shared_ptr<detail::PreparedLaunch>& prepared);

}  // namespace clfit::launch
