#include "kernel/prepared_launch.hpp"

#include <fmt/format.h>

#include <utility>

#include "core/error.hpp"
#include "device/transfer.hpp"
#include "kernel/argument_binder.hpp"
#include "kernel/launch_description.hpp"
#include "kernel/verification.hpp"
#include "plan/kernel_pieces.hpp"
#include "rules/arguments.hpp"
#include "run/executor.hpp"

namespace clfit::detail {

PreparedLaunch::PreparedLaunch(const std::shared_ptr<KernelState>& kernel, const Range& range,
                               std::span<const Argument> arguments)
    : kernel_(kernel), launches_(kernel->engine.state().peers.size() + 1) {
  kernel::BoundLaunch bound = kernel::bind_arguments(*kernel, range, arguments);
  EngineState& device = kernel->engine.state();
  if (!device.peers.empty() || device.ledger) {
    range_ = range;
    arguments_.assign(arguments.begin(), arguments.end());
  }
  for (const std::size_t array : bound.copied_inputs) give_copy(bound, array);
  const std::lock_guard lock(device.mutex);
  launches_.front() = std::make_unique<kernel::DeviceLaunch>(kernel, std::move(bound));
  kernel::DeviceLaunch& launch = on_first_device();
  whole_plan_ = std::make_shared<plan::Plan>(launch.make_plan(0));
  warnings_ = launch.bound().warnings;
  launch.check(*whole_plan_, warnings_);
  // So that a kernel which does not build, or an argument that the runtime rejects, shows before any launch.
  direct_launches_ = launch.build(*whole_plan_);
  // Only the executor watches the time, or would notice that a launch failed on an almaif board.
  if (!run::is_plain(kernel->engine) || device.options.stop.stop_possible() || device.device.is_almaif())
    direct_launches_.clear();
}

void PreparedLaunch::give_copy(kernel::BoundLaunch& bound, std::size_t array) {
  kernel::ArraySource& source = bound.sources[array];
  try {
    input_copies_.push_back(
        {source.resident, {kernel_->engine, bound.job.arrays[array].size_bytes(), nullptr}});
  } catch (const Error& error) {
    if (error.finding().id != "does-not-fit") throw;
    refuse("aliased-arrays",
           fmt::format(
               "{} is a device array that the kernel also writes, and there is no room for a copy to read.",
               rules::describe_parameter(kernel_->facts, source.parameter)),
           "if each work-item reads only what it replaces, say so with one window for both, as in(a, x) and "
           "out(a, x); else write to a separate array.");
  }
  source.resident = cl::Buffer(input_copies_.back().copy.handle(), true);
}

void PreparedLaunch::copy_inputs() const {
  const device::Device& opened = kernel_->engine.state().device;
  for (const auto& [original, copy] : input_copies_) {
    opened.keep_order();
    device::copy_on_device(opened.kernel_queue, original(), {0, copy.size_bytes()}, copy.handle(), 0);
  }
}

void PreparedLaunch::open(const Engine& device) {
  if (device.state().seat > 0) kernel_->on_device(device);
}

run::Job PreparedLaunch::plan(const Engine& device, const plan::Request& request) {
  EngineState& state = device.state();
  std::unique_ptr<kernel::DeviceLaunch>& launch = launches_[state.seat];
  if (!launch) {
    const std::shared_ptr<KernelState> built = kernel_->on_device(device);
    launch =
        std::make_unique<kernel::DeviceLaunch>(built, kernel::bind_arguments(*built, range_, arguments_));
  }
  if (request.pieces.empty()) {
    // Device arrays made since binding may have taken the room.
    if (whole_plan_->needed_bytes() > state.budget.free_bytes())
      whole_plan_ = std::make_shared<plan::Plan>(launch->make_plan(0));
    return launch->job_for(whole_plan_);
  }
  const kernel::BoundLaunch& bound = launch->bound();
  const bool is_whole = !bound.lockstep.empty() ||
                        (request.pieces.front().work == bound.job.ids() && request.most_weight == unlimited);
  const auto plan = std::make_shared<plan::Plan>(
      is_whole ? launch->make_plan(0) : plan::plan_kernel_pieces(bound.job, state.budget, request));
  // A window may be too narrow where the first plan had no seam.
  std::vector<Finding> known_already;
  launch->check(*plan, known_already);
  run::Job job = launch->job_for(plan);
  job.build = [&own = *launch, plan](Report&) { own.build(*plan); };
  return job;
}

void PreparedLaunch::describe(run::JobDescription& description) const {
  kernel::describe_launch(description, *kernel_, range_, arguments_);
}

void PreparedLaunch::conclude(std::span<const Output> written) {
  on_first_device().clear_unreached_outputs(written);
}

Event PreparedLaunch::enqueue() {
  if (direct_launches_.empty()) {
    run();
    return {};
  }
  EngineState& device = kernel_->engine.state();
  // Nothing here waits if the device is free, so an event's callback may enqueue the next launch.
  std::unique_lock lock(device.mutex, std::try_to_lock);
  if (!lock) lock.lock();
  copy_inputs();
  on_first_device().start_outputs();
  cl::Event event;
  for (const auto& [built, grid] : direct_launches_)
    event = run::enqueue_kernel(device.device, *built, kernel_->facts.name, grid);
  return Event(std::exchange(event(), nullptr));
}

Report PreparedLaunch::run() {
  EngineState& device = kernel_->engine.state();
  {
    const std::lock_guard lock(device.mutex);
    copy_inputs();
    on_first_device().start_outputs();
  }
  Report report = run::execute(kernel_->engine, shared_from_this());
  report.warnings.insert(report.warnings.begin(), warnings_.begin(), warnings_.end());
  return report;
}

Report PreparedLaunch::verify() {
  if (kernel_->engine.state().ledger) {
    refuse("usage", "a verified run can be neither resumed nor shared among processes.",
           "verify a smaller job in one process, without --resume.");
  }
  {
    const std::lock_guard lock(kernel_->engine.state().mutex);
    copy_inputs();
  }
  Report report = kernel::run_verified(on_first_device());
  report.warnings.insert(report.warnings.begin(), warnings_.begin(), warnings_.end());
  for (const Finding& left_out : kernel_->engine.state().warnings) report.warnings.push_back(left_out);
  if (!kernel_->engine.state().peers.empty()) {
    report.warnings.push_back({"stays-on-one-device", Severity::warning,
                               "the job stays on one device, since it is being verified.",
                               "leave --verify out once the windows are right."});
  }
  return report;
}

}  // namespace clfit::detail
