// A checked launch with its plan and its kernels, ready to run any number of times on an engine's devices.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "launch/device_launch.hpp"

namespace clfit::detail {

/// What a launch is prepared for, beyond a plain run.
struct LaunchPurpose {
  bool is_verified = false;
  bool is_resumable = false;
};

/// The caller's arrays must outlive its runs. Its plans hold only while the tables stay as they are.
class PreparedLaunch : public exec::Operation {
 public:
  /// The arguments come from launch::resolve_arguments().
  PreparedLaunch(const std::shared_ptr<KernelState>& kernel, Range range,
                 std::shared_ptr<const std::vector<ArgumentData>> arguments, LaunchPurpose purpose = {});

  [[nodiscard]] const Engine& engine() const { return kernel_->engine; }
  /// Whether the tables that it was planned by are as they were then. It reads each of them whole.
  [[nodiscard]] bool has_same_tables() const;
  /// The same launch, checked and planned for the tables as they are now.
  [[nodiscard]] std::shared_ptr<PreparedLaunch> renewed(LaunchPurpose purpose) const;
  [[nodiscard]] const LaunchPurpose& purpose() const { return purpose_; }
  /// The plan for the engine's first device.
  [[nodiscard]] const plan::LaunchPlan& whole_plan() const { return *whole_plan_; }
  [[nodiscard]] launch::DeviceLaunch& on_first_device() const { return *launches_.front(); }

  /// Whether the launch needs neither transfers nor the executor's watch, so that enqueue_direct() can run
  /// it.
  [[nodiscard]] bool is_direct() const { return is_direct_; }
  Event enqueue_direct();

  /// Returns what a trial finds against cuts along these sides, unless they are proved or have passed one.
  /// The caller holds the first device's mutex.
  std::optional<Finding> try_cuts(unsigned sides);

  void open(const Engine& device) override;
  exec::PlannedJob plan(const Engine& device, const plan::Request& request) override;
  void describe(exec::JobDescription& description) const override;
  [[nodiscard]] std::vector<Finding> warnings() const override;
  void begin(const exec::JobContext& context) override;
  void conclude(const exec::JobContext& context, std::span<const Output> written) override;

 private:
  struct InputCopy {
    std::size_t array = 0;
    /// It has how to read the caller's array.
    launch::ArraySource original;
    /// A device array is copied to the first of these, and a host array to the second.
    std::optional<DeviceBytes> on_device;
    std::shared_ptr<void> on_host;
  };
  struct HashedTable {
    std::span<const std::byte> bytes;
    std::uint64_t hash = 0;
  };

  void add_table(std::span<const std::byte> bytes);
  /// Makes the kernel read its copied inputs from memory of their own. On the first device, the caller holds
  /// no mutex.
  void give_copies(launch::BoundLaunch& bound);
  /// Fills that memory, clears the outputs that are device arrays, and fills merged ones with their
  /// identity. The caller holds the device's mutex.
  void start_arrays() const;
  /// Checks a plan with cuts that the first did not make, and returns the warnings that are new.
  std::vector<Finding> check_further_plan(launch::DeviceLaunch& launch, const plan::Plan& plan) const;
  /// Plans again if device arrays have taken memory that the plan needs. The caller holds the device's mutex.
  void fit_whole_plan();
  /// Tries the cuts that the run may make, and plans again without those that change the result. Refuses a
  /// job that needs them. The caller holds the device's mutex.
  void settle_cuts(const exec::JobContext& context);
  /// Refuses a kernel whose trials contradict its tables of strips. The caller holds the device's mutex.
  void try_channels();
  /// Does both, on smaller parts if the device has less memory than its budget.
  void run_trials(const exec::JobContext& context);
  [[nodiscard]] bool needs_trial(const launch::DeviceLaunch& launch, unsigned sides) const;
  /// Makes the job try its cut as it is built, if that was not foreseen, as after a failed allocation.
  void add_late_trial(const std::shared_ptr<launch::DeviceLaunch>& launch, exec::PlannedJob& planned);

  std::shared_ptr<KernelState> kernel_;
  const Range range_;
  const std::shared_ptr<const std::vector<ArgumentData>> arguments_;
  const LaunchPurpose purpose_;
  std::vector<HashedTable> tables_;
  std::vector<InputCopy> input_copies_;
  /// It has an entry for each of the engine's devices, guarded by that device's mutex.
  std::vector<std::shared_ptr<launch::DeviceLaunch>> launches_;
  /// The first device's mutex guards it, and other devices read `first_plan_`, which it starts as.
  std::shared_ptr<const plan::LaunchPlan> whole_plan_;
  std::shared_ptr<const plan::LaunchPlan> first_plan_;
  std::vector<Finding> warnings_;
  /// These came with `whole_plan_`, and have its mutex.
  std::vector<Finding> later_warnings_;
  bool is_direct_ = false;
  /// These have a bit for each side of a box along which cuts have passed a trial, or have failed one.
  std::atomic<unsigned> tried_sides_ = 0;
  std::atomic<unsigned> failed_sides_ = 0;
  bool has_tried_channels_ = false;  ///< The first device's mutex guards it.
  mutable std::mutex trial_mutex_;   ///< It guards only the next member.
  std::vector<Finding> trial_warnings_;
  /// What each merged output file held before the one run that it belongs to, by the array's position.
  std::map<std::size_t, std::vector<std::byte>> merged_inputs_;
};

/// A prepared launch behind a Job. A run that finds a table changed checks and plans the launch again.
class LaunchJob : public exec::Operation {
 public:
  explicit LaunchJob(std::shared_ptr<PreparedLaunch> prepared) : prepared_(std::move(prepared)) {}

  void open(const Engine& device) override { prepared()->open(device); }
  exec::PlannedJob plan(const Engine& device, const plan::Request& request) override;
  void describe(exec::JobDescription& description) const override { prepared()->describe(description); }
  [[nodiscard]] std::vector<Finding> warnings() const override { return prepared()->warnings(); }
  void begin(const exec::JobContext& context) override;
  void conclude(const exec::JobContext& context, std::span<const Output> written) override {
    prepared()->conclude(context, written);
  }

 protected:
  [[nodiscard]] std::shared_ptr<PreparedLaunch> prepared() const;
  /// Checks and plans the launch again if a table has changed, or if the run needs more of them.
  void renew_if_needed(const exec::JobContext& context);

 private:
  /// A slow device's thread may still use the job when the next run replaces the launch.
  mutable std::mutex mutex_;
  std::shared_ptr<PreparedLaunch> prepared_;
};

}  // namespace clfit::detail

namespace clfit::launch {

/// The job runs the launch in several slices, and fails with "window-too-narrow" or "buffer-overrun" if the
/// kernel reaches outside a declared window. Guards find that in a kernel from source. Any other runs each
/// slice with true data around its windows and again with poison there, which must change nothing.
Job verifying_job(const std::shared_ptr<detail::PreparedLaunch>& prepared);

}  // namespace clfit::launch
