#include "launch/prepared_launch.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/error.hpp"
#include "device/transfer.hpp"
#include "exec/executor.hpp"
#include "launch/arguments/binder.hpp"
#include "launch/launch_description.hpp"
#include "launch/verify/verification.hpp"
#include "plan/launch/pieces.hpp"
#include "rules/arguments.hpp"

namespace clfit::detail {

PreparedLaunch::PreparedLaunch(const std::shared_ptr<KernelState>& kernel, const Range& range,
                               std::span<const Argument> arguments)
    : kernel_(kernel), launches_(engine_state(kernel->engine).peers.size() + 1) {
  launch::BoundLaunch bound = launch::bind_arguments(*kernel, range, arguments);
  DeviceState& device = device_state(kernel->engine);
  range_ = range;
  arguments_.assign(arguments.begin(), arguments.end());
  for (const std::size_t array : bound.copied_inputs) give_copy(bound, array);
  const std::lock_guard lock(device.mutex);
  launches_.front() = std::make_unique<launch::DeviceLaunch>(kernel, std::move(bound));
  launch::DeviceLaunch& launch = on_first_device();
  whole_plan_ = std::make_shared<plan::Plan>(launch.make_plan(0));
  warnings_ = launch.bound().warnings;
  launch.check(*whole_plan_, warnings_);
  // So that a kernel which does not build, or an argument that the runtime rejects, shows before any launch.
  direct_launches_ = launch.build(*whole_plan_);
  // Only the executor watches the time, or would notice that a launch failed on an almaif board.
  if (!exec::needs_no_supervisor(kernel->engine) || device.options.stop.stop_possible() ||
      device.device.is_almaif())
    direct_launches_.clear();
}

void PreparedLaunch::give_copy(launch::BoundLaunch& bound, std::size_t array) {
  launch::ArraySource& source = bound.sources[array];
  try {
    input_copies_.push_back(
        {source.resident, {kernel_->engine, bound.job.arrays[array].size_bytes(), nullptr}});
  } catch (const Error& error) {
    if (error.finding().id != FindingId::does_not_fit) throw;
    refuse(FindingId::aliased_arrays,
           fmt::format(
               "{} is a device array that the kernel also writes, and there is no room for a copy to read.",
               rules::describe_parameter(kernel_->facts, source.parameter)),
           "if each work-item reads only what it replaces, say so with one window for both, as in(a, x) and "
           "out(a, x); else write to a separate array.");
  }
  source.resident = cl::Buffer(input_copies_.back().copy.handle(), true);
}

void PreparedLaunch::copy_inputs() const {
  const device::Device& opened = device_state(kernel_->engine).device;
  for (const auto& [original, copy] : input_copies_) {
    opened.keep_order();
    device::copy_on_device(opened.kernel_queue, original(), {0, copy.size_bytes()}, copy.handle(), 0);
  }
}

void PreparedLaunch::open(const Engine& device) {
  if (engine_state(device).device_index > 0) kernel_->on_device(device);
}

exec::PlannedJob PreparedLaunch::plan(const Engine& device, const plan::Request& request) {
  DeviceState& state = device_state(device);
  std::unique_ptr<launch::DeviceLaunch>& launch = launches_[engine_state(device).device_index];
  if (!launch) {
    const std::shared_ptr<KernelState> built = kernel_->on_device(device);
    launch =
        std::make_unique<launch::DeviceLaunch>(built, launch::bind_arguments(*built, range_, arguments_));
  }
  if (request.pieces.empty()) {
    // Device arrays made since binding may have taken the room.
    if (whole_plan_->needed_bytes() > state.budget.free_bytes())
      whole_plan_ = std::make_shared<plan::Plan>(launch->make_plan(0));
    return launch->job_for(whole_plan_);
  }
  const launch::BoundLaunch& bound = launch->bound();
  const bool is_whole = !bound.lockstep.empty() ||
                        (request.pieces.front().box == bound.job.ids() && request.most_weight == unlimited);
  const auto plan = std::make_shared<plan::Plan>(
      is_whole ? launch->make_plan(0) : plan::plan_kernel_pieces(bound.job, state.budget, request));
  // A window may be too narrow where the first plan had no seam.
  std::vector<Finding> known_already;
  launch->check(*plan, known_already);
  exec::PlannedJob job = launch->job_for(plan);
  job.build = [&own = *launch, plan](Report&) { own.build(*plan); };
  return job;
}

void PreparedLaunch::describe(exec::JobDescription& description) const {
  launch::describe_launch(description, *kernel_, range_, arguments_);
}

void PreparedLaunch::conclude(const exec::JobContext& /*context*/, std::span<const Output> written) {
  on_first_device().clear_unreached_outputs(written);
}

Event PreparedLaunch::enqueue() {
  if (direct_launches_.empty()) {
    run();
    return {};
  }
  DeviceState& device = device_state(kernel_->engine);
  // Nothing here waits if the device is free, so an event's callback may enqueue the next launch.
  std::unique_lock lock(device.mutex, std::try_to_lock);
  if (!lock) lock.lock();
  copy_inputs();
  on_first_device().start_outputs();
  cl::Event event;
  for (const auto& [built, grid] : direct_launches_)
    event = exec::enqueue_kernel(device.device, *built, kernel_->facts.name, grid);
  return Event(std::exchange(event(), nullptr));
}

Report PreparedLaunch::run() {
  DeviceState& device = device_state(kernel_->engine);
  {
    const std::lock_guard lock(device.mutex);
    copy_inputs();
    on_first_device().start_outputs();
  }
  return exec::execute(kernel_->engine, shared_from_this());
}

Report PreparedLaunch::verify() {
  if (engine_state(kernel_->engine).coordinator) {
    refuse(FindingId::usage, "a verified run can be neither resumed nor shared among processes.",
           "verify a smaller job in one process, without --resume.");
  }
  {
    const std::lock_guard lock(device_state(kernel_->engine).mutex);
    copy_inputs();
  }
  Report report = launch::run_verified(on_first_device());
  report.warnings.insert(report.warnings.begin(), warnings_.begin(), warnings_.end());
  for (const Finding& left_out : engine_state(kernel_->engine).warnings) report.warnings.push_back(left_out);
  if (!engine_state(kernel_->engine).peers.empty()) {
    report.warnings.push_back(make_finding(FindingId::stays_on_one_device, Severity::warning,
                                           "the job stays on one device, since it is being verified.",
                                           "leave --verify out once the windows are right."));
  }
  return report;
}

}  // namespace clfit::detail
