#include "exec/executor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <optional>
#include <system_error>
#include <utility>

#include "base/error.hpp"
#include "exec/callbacks.hpp"
#include "exec/host_copies.hpp"
#include "exec/report_builder.hpp"
#include "exec/schedule/device_selection.hpp"
#include "exec/schedule/partition.hpp"
#include "exec/schedule/supervisor.hpp"
#include "exec/schedule/worker.hpp"
#include "io/file/output/address_range.hpp"

namespace clfit::exec {
namespace {

constexpr std::uint64_t pieces_for_each_device = 8;

bool watches_time(const EngineOptions& options) {
  return options.timeout_seconds > 0 || options.max_launch_seconds > 0;
}

std::size_t process_count(const JobContext& context) {
  return context.coordinator ? context.coordinator->process_count() : 1;
}

bool is_resumable(const JobContext& context) {
  return context.coordinator && context.coordinator->is_resumable();
}

void fill_in_defaults(const Engine& engine, JobContext& context) {
  const EngineOptions& defaults = device_state(engine).options;
  if (!context.options.stop.stop_possible()) context.options.stop = defaults.stop;
  // The reference keeps the state of a callback that has any, and the engine outlives the job.
  if (!context.options.on_progress && defaults.on_progress)
    context.options.on_progress = std::cref(defaults.on_progress);
  context.options.trace |= defaults.trace;
  if (!context.coordinator) context.coordinator = engine_state(engine).coordinator;
}

void check_arrays(const PlannedJob& whole, const JobContext& context) {
  if (whole.has_device_arrays() && process_count(context) > 1) {
    refuse(FindingId::usage, "a job that is shared among processes was given a device array.",
           "pass host arrays, or use an engine without a communicator.");
  }
  for (std::size_t array = 0; array < whole.bindings.size(); ++array) {
    const auto stage = io::AddressRange::stage_at(whole.bindings[array].host);
    const plan::Array& planned = whole.plan.arrays()[array];
    if (stage == io::AddressRange::Stage::unopened) {
      refuse(FindingId::usage,
             fmt::format("the array \"{}\" is an output file that no job has opened.", planned.name),
             "point JobOptions::outputs at its OutputFiles, in the job that writes it.");
    }
    if (stage == io::AddressRange::Stage::closed && plan::is_downloaded(planned.access)) {
      refuse(FindingId::usage,
             fmt::format("the array \"{}\" is an output file whose job has ended, so it can only be read.",
                         planned.name),
             "for another run, add the file to a new OutputFiles and bind the job again.");
    }
  }
}

PartitionGoal goal_for(const EngineOptions& options, const JobContext& context, const PlannedJob& whole,
                       const std::vector<DeviceSlot>& slots, const CopyLimits& copy_limits) {
  const std::size_t device_count =
      std::ranges::count(slots, DeviceSlot::Role::active, &DeviceSlot::role) * process_count(context);
  const bool wants_fine = is_resumable(context) || options.max_launch_seconds > 0 ||
                          (context.options.stop.stop_possible() && !whole.is_memory_bound);
  // Uncut, a job that merges would be one piece, whose updates all wait in host memory in case it fails.
  const bool wants_some = device_count > 1 || (slots.size() > 1 && whole.has_merged_arrays());
  return {std::max(wants_fine ? fine_piece_count : 1, wants_some ? pieces_for_each_device * device_count : 1),
          device_count > 1, copy_limits.most_weight};
}

WorkerPolicy policy_for(const EngineOptions& options, const JobContext& context, const PlannedJob& whole,
                        const SharedJobState& shared, const CopyLimits& copy_limits) {
  const bool isolates = options.timeout_seconds > 0;
  // Nothing could take over from a lone device that runs one large piece, so its results need not wait.
  const bool cannot_retry = copy_limits.apply() && !whole.unsplittable_reason.empty() &&
                            shared.slots.size() == 1 && !context.coordinator;
  return {
      .buffering = cannot_retry                      ? Buffering::none
                   : isolates || context.coordinator ? Buffering::all
                                                     : Buffering::updates_only,
      .isolates = isolates,
      .must_keep_summation = is_resumable(context),
      .traces = context.options.trace,
      .most_slice_weight = std::min(most_slice_weight_for(options, context.options, whole, shared.partition),
                                    copy_limits.most_weight),
      .most_input_bytes = copy_limits.most_input_bytes};
}

/// For a job that runs on the caller's thread: a plan with smaller steps than `whole` has, if the job needs
/// those in order to stop soon or to keep its copies small.
std::optional<PlannedJob> plan_smaller_steps(const Engine& engine, const SharedJobState& shared,
                                             const PlannedJob& whole, const PartitionGoal& goal) {
  const WorkerPolicy& policy = shared.policy;
  const bool is_cut_to_stop = goal.piece_count > 1;
  if (shared.partition.pieces.empty() ||
      (policy.most_slice_weight == unlimited && shared.partition.pieces.size() <= whole.plan.slices().size()))
    return std::nullopt;
  try {
    PlannedJob planned = shared.operation->plan(
        engine, {shared.partition.pieces, policy.most_slice_weight, false, true, policy.most_input_bytes});
    // Where every large array is whole, cutting spares no memory.
    if (!is_cut_to_stop && planned.plan.needed_bytes() >= whole.plan.needed_bytes()) return std::nullopt;
    return planned;
  } catch (const Error& error) {
    // The pieces may allow no cut that fits, although the whole job does.
    if (error.finding().id != FindingId::does_not_fit) throw;
    return std::nullopt;
  }
}

/// Warns if a job gets fewer devices or checkpoints than were asked for.
void explain_limits(const Engine& engine, const JobContext& context, const PlannedJob& whole,
                    const PartitionGoal& goal, const Partition& partition, Report& report) {
  const bool has_other_devices = engine.device_count() > 1 || process_count(context) > 1;
  if (!has_other_devices && !is_resumable(context)) return;
  std::string cause = whole.unsplittable_reason;
  Fix fix("give each output a window, or say how its copies combine with {}.", {{Option::merge}});
  if (whole.has_device_arrays()) {
    cause = "it has a device array";
    fix = "pass host arrays.";
  } else if (cause.empty()) {
    // A job that is too small to cut gets no warning.
    if (partition.pieces.size() != 1 || goal.piece_count == 1 || whole.is_compute_bound ||
        partition.pieces.front().weight / 4 <= whole.least_weight_limit())
      return;
    cause = "its windows allow no cut";
    fix = {"ask for its plan with {} too small: the refusal says what prevents a cut.", {{Option::memory}}};
  }
  if (has_other_devices) {
    report.warnings.push_back(make_finding(FindingId::stays_on_one_device, Severity::warning,
                                           fmt::format("the job stays on one device, since {}.", cause),
                                           fix));
  }
  if (is_resumable(context) && partition.pieces.size() == 1) {
    report.warnings.push_back(
        make_finding(FindingId::not_resumable, Severity::warning,
                     fmt::format("a broken run of this job starts afresh, since {}.", cause), fix));
  }
}

Report empty_report(const Engine& engine, const Operation& operation) {
  Report report{.devices = {{engine.device().name}}, .warnings = operation.warnings()};
  for (const Engine& peer : engine_state(engine).peers) report.devices.push_back({peer.device().name});
  std::ranges::copy(engine_state(engine).warnings, std::back_inserter(report.warnings));
  return report;
}

Report plan_and_run(const Engine& engine, const std::shared_ptr<Operation>& operation,
                    const JobContext& context) {
  detail::DeviceState& first = device_state(engine);
  // Ranks must all get as far as the coordinator, which then stops them together.
  if (!context.coordinator) check_not_stopped(context.options, Error::Stage::before_launch);
  if (before_each_job != nullptr) before_each_job();
  operation->begin(context);
  std::unique_lock lock(first.mutex);
  operation->open(engine);
  const PlannedJob whole = operation->plan(engine, {});
  check_arrays(whole, context);
  if (context.coordinator)
    context.coordinator->require_same_job(std::bind_front(&Operation::describe, operation));

  const auto shared = std::make_shared<SharedJobState>();
  shared->operation = operation;
  shared->slots = select_devices(engine, whole, context.coordinator || first.options.timeout_seconds > 0);
  const CopyLimits copy_limits =
      copy_limits_for(first, whole, shared->slots.size(), context.coordinator != nullptr);
  const PartitionGoal goal = goal_for(first.options, context, whole, shared->slots, copy_limits);
  const bool needs_threads = context.coordinator || watches_time(first.options) || shared->slots.size() > 1;
  Supervisor supervisor(engine, context, whole, shared, empty_report(engine, *operation));
  if (needs_threads || goal.piece_count > 1 || copy_limits.apply())
    supervisor.open([&] { return partition_job(engine, *operation, whole, 0, goal); });
  explain_limits(engine, context, whole, goal, shared->partition, supervisor.report());
  shared->policy = policy_for(first.options, context, whole, *shared, copy_limits);
  if (needs_threads) {
    lock.unlock();
    supervisor.run_workers();
  } else {
    const std::optional<PlannedJob> smaller = plan_smaller_steps(engine, *shared, whole, goal);
    supervisor.run_alone(smaller ? *smaller : whole);
    lock.unlock();
  }
  operation->conclude(context, supervisor.written());
  Report report = std::move(supervisor.report());
  report.seconds = shared->seconds_since_start();
  sum_up_time(report);
  return report;
}

}  // namespace

bool needs_no_supervisor(const Engine& engine) {
  return engine.device_count() == 1 && !engine_state(engine).coordinator &&
         !watches_time(device_state(engine).options);
}

Report run_on_one_device(detail::DeviceState& device, const PlannedJob& planned) {
  SharedJobState shared;
  shared.slots.push_back({detail::Internals::make<Engine>(nullptr)});
  shared.policy.traces = device.options.trace;
  run_lone_worker(shared, device, planned, [](std::size_t, std::size_t, bool) {});
  Report report{.devices = {{device.device.info.name}},
                .warnings = shared.slots.front().notes.warnings,
                .kernel = shared.slots.front().notes.kernel};
  for (SharedJobState::Result& result : shared.results) add_figures(report, 0, std::move(result.figures));
  report.seconds = shared.seconds_since_start();
  sum_up_time(report);
  return report;
}

Report execute(const Engine& engine, const std::shared_ptr<Operation>& operation, JobContext context) {
  try {
    // The copies keep both alive even if on_progress destroys the caller's.
    const Engine own = engine;
    fill_in_defaults(own, context);
    return plan_and_run(own, std::shared_ptr(operation), context);
  } catch (const std::bad_alloc&) {
    throw error_in(std::current_exception());
  } catch (const std::system_error& error) {
    if (!is_failure_to_start_thread(error)) throw;
    throw error_in(std::current_exception());
  }
}

}  // namespace clfit::exec
