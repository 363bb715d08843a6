#include "exec/executor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <optional>
#include <system_error>
#include <utility>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/host/free_memory.hpp"
#include "device/runtime_use.hpp"
#include "exec/schedule/partition.hpp"
#include "exec/schedule/supervisor.hpp"
#include "exec/stream/window_mover.hpp"
#include "io/file/output/address_range.hpp"

namespace clfit::exec {
namespace {

constexpr std::uint64_t pieces_for_each_device = 8;
/// A device whose peak is this many times below another's adds little, and may hold up the end of the job
/// with its last piece.
constexpr double weak_peak_ratio = 4;
/// For another device to take over a job that cannot be shared, all of its outputs wait in host memory.
constexpr std::uint64_t most_buffered_output_bytes = 1_GiB;
/// For another device to take over an update in place, each window waits in host memory. Beyond this size,
/// that extra copy would slow a device that streams over a bus.
constexpr std::uint64_t most_buffered_streamed_bytes = 256_MiB;

bool watches_time(const EngineOptions& options) {
  return options.timeout_seconds > 0 || options.max_launch_seconds > 0;
}

void fill_in_defaults(const Engine& engine, JobContext& context) {
  const EngineOptions& defaults = device_state(engine).options;
  if (!context.options.stop.stop_possible()) context.options.stop = defaults.stop;
  // The engine's callback is called through a reference, since a copy would not keep its state between jobs.
  if (!context.options.on_progress && defaults.on_progress)
    context.options.on_progress = std::cref(defaults.on_progress);
  context.options.trace |= defaults.trace;
  if (!context.coordinator) context.coordinator = engine_state(engine).coordinator;
}

/// Refuses an output file that is used before its job has opened it, or written after that job has ended.
void check_output_files(const Operation& operation) {
  if (!io::AddressRange::any_exists()) return;
  // In a forked child, the mutex of the ranges may be held by a thread that is not there.
  device::check_not_forked();
  JobDescription description;
  operation.describe(description);
  for (const auto& output : description.outputs) io::AddressRange::check_use(output.name, output.host, true);
  for (const auto& input : description.entries) io::AddressRange::check_use(input.name, input.host, false);
}

void check_device_arrays(const PlannedJob& whole, const JobContext& context) {
  if (!whole.has_device_arrays() || context.process_count() == 1) return;
  refuse(FindingId::usage, "a job that is shared among processes was given a device array.",
         "pass host arrays, or use an engine without a communicator.");
}

double peak_of(const DeviceSlot& slot) { return device_state(slot.engine).device.peak_products_per_second; }

/// A slot for the engine's first device, and for each of the others unless the job cannot use them. A device
/// that is too weak to speed the job up is only a fallback. `whole` is the job's plan for the first device.
/// `buffers_anyway` says that results wait in host memory even with one device, so a fallback costs nothing.
std::vector<DeviceSlot> select_devices(const Engine& engine, const PlannedJob& whole, bool buffers_anyway) {
  std::vector<DeviceSlot> slots{{engine}};
  if (engine.device_count() == 1 || whole.has_device_arrays() ||
      (!whole.unsplittable_reason.empty() &&
       (whole.moves_own_windows() ||
        fresh_bytes_of(whole.plan, plan::is_downloaded) > most_buffered_output_bytes)))
    return slots;
  for (const Engine& peer : engine_state(engine).peers) slots.push_back({peer});
  const double highest_peak = peak_of(*std::ranges::max_element(slots, {}, peak_of));
  for (DeviceSlot& slot : slots) {
    // A peak of zero means that the device does not tell its clock.
    if (peak_of(slot) > 0 && peak_of(slot) * weak_peak_ratio < highest_peak)
      slot.role = DeviceSlot::Role::fallback;
  }
  const auto is_update = [](plan::Access access) { return access == plan::Access::update; };
  const bool works_alone = std::ranges::count(slots, DeviceSlot::Role::active, &DeviceSlot::role) == 1 &&
                           slots.front().role == DeviceSlot::Role::active;
  if (works_alone && device_state(engine).budget.streaming_step_bytes > 0 && !buffers_anyway &&
      fresh_bytes_of(whole.plan, is_update) > most_buffered_streamed_bytes)
    slots.erase(slots.begin() + 1, slots.end());
  return slots;
}

/// What to ask of further plans of a job, so that its copies of windows stay small on a device whose memory
/// is the host's. Such a device's budget is most of the machine's memory, so a plan that merely fits would
/// copy whole arrays. The further plans keep the job's reduction order, and so its bits.
struct CopyLimits {
  std::uint64_t most_weight = unlimited;
  /// The limit on the bytes of input windows that is passed on to the planner in plan::Request.
  std::uint64_t most_input_bytes = unlimited;

  [[nodiscard]] bool apply() const { return most_weight != unlimited; }
};

/// Returns the most bytes that any one step copies in host memory.
std::uint64_t most_copied_bytes(const detail::DeviceState& first, const PlannedJob& whole, bool copies_all,
                                bool copies_outputs) {
  std::uint64_t most_bytes = 0;
  for (std::size_t step = 0; step < whole.plan.step_count(); ++step) {
    std::uint64_t bytes = 0;
    for (std::size_t array = 0; array < whole.bindings.size(); ++array) {
      const plan::Access access = whole.plan.arrays()[array].access;
      const bool is_copied = copies_all || (copies_outputs && plan::is_downloaded(access)) ||
                             window_in_place(first, whole, step, array).empty();
      if (is_copied && is_moved(access)) bytes += whole.plan.windows(step)[array].device_bytes;
    }
    most_bytes = std::max(most_bytes, bytes);
  }
  return most_bytes;
}

/// Returns no limits if the steps of `whole`, which is planned for `first`, copy little as they are.
/// `device_count` devices may run the job. `copies_outputs` says that a coordinator takes each piece's
/// outputs from a copy.
CopyLimits copy_limits_for(const detail::DeviceState& first, const PlannedJob& whole,
                           std::size_t device_count, bool copies_outputs) {
  if (first.budget.copied_step_bytes == 0 || whole.plan.is_cut_only_at_need()) return {};
  const bool copies_all =
      !first.works_in_host_memory() || first.options.timeout_seconds > 0 || device_count > 1;
  if (!first.budget.is_large_copy(most_copied_bytes(first, whole, copies_all, copies_outputs))) return {};

  // A device holds up to eight copies of this size, which should leave half of the memory free.
  const std::uint64_t step_bytes = std::min(
      first.budget.copied_step_bytes, std::max(free_host_memory().least_bytes() / 16 / device_count, 1_MiB));
  std::uint64_t weight = 0;
  for (const plan::Slice& slice : whole.plan.slices()) weight = saturating_add(weight, slice.part.weight);
  // Windows that are used in place count too, since those of a piece may be misaligned or have gaps. A job
  // that is bound by arithmetic moves its inputs again for each piece, so it gets larger pieces, by its
  // outputs alone, and its inputs come in several steps.
  const std::uint64_t bytes = whole.is_compute_bound ? fresh_bytes_of(whole.plan, plan::is_downloaded) / 2
                                                     : fresh_bytes_of(whole.plan, is_moved);
  const std::uint64_t piece_count = std::max<std::uint64_t>(divide_up(bytes, step_bytes), 1);
  return {std::max(divide_up(weight, piece_count), whole.least_weight_limit()),
          copies_all || whole.is_compute_bound ? step_bytes : unlimited};
}

PartitionGoal goal_for(const EngineOptions& options, const JobContext& context, const PlannedJob& whole,
                       const std::vector<DeviceSlot>& slots, const CopyLimits& copy_limits) {
  const std::size_t device_count =
      std::ranges::count(slots, DeviceSlot::Role::active, &DeviceSlot::role) * context.process_count();
  const bool wants_fine =
      context.is_resumable() || options.max_launch_seconds > 0 || whole.is_cut_to_stop(context.options);
  // Uncut, a job that merges would be one piece, whose updates all wait in host memory in case it fails.
  const bool wants_some = device_count > 1 || (slots.size() > 1 && whole.has_merged_arrays());
  return {std::max(wants_fine ? fine_piece_count : 1, wants_some ? pieces_for_each_device * device_count : 1),
          device_count > 1, copy_limits.most_weight};
}

WorkerPolicy policy_for(const EngineOptions& options, const JobContext& context, const PlannedJob& whole,
                        const SharedJobState& shared, const CopyLimits& copy_limits) {
  const bool isolates = options.timeout_seconds > 0;
  // Nothing could take over from a lone device that runs one large piece, so its results need not wait.
  const bool cannot_retry = (copy_limits.apply() || whole.moves_own_windows()) &&
                            !whole.unsplittable_reason.empty() && shared.slots.size() == 1 &&
                            !context.coordinator;
  return {
      .buffering = cannot_retry                      ? Buffering::none
                   : isolates || context.coordinator ? Buffering::all
                                                     : Buffering::updates_only,
      .isolates = isolates,
      .must_keep_reduction_order = context.is_resumable(),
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
  const bool has_other_devices = engine.device_count() > 1 || context.process_count() > 1;
  if (!has_other_devices && !context.is_resumable()) return;
  std::string cause = whole.unsplittable_reason;
  Fix fix(
      "if the kernel only accumulates into an output, say how its copies combine with {}; the outputs of a "
      "binary need windows.",
      {{Option::merge}});
  if (whole.has_device_arrays()) {
    cause = "it has a device array";
    fix = "pass host arrays.";
  } else if (!whole.unsplittable_fix.empty()) {
    fix = whole.unsplittable_fix;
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
  if (context.is_resumable() && partition.pieces.size() == 1) {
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
  check_output_files(*operation);
  operation->begin(context);
  std::unique_lock lock(first.mutex);
  operation->open(engine);
  const PlannedJob whole = operation->plan(engine, {});
  check_device_arrays(whole, context);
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
  Report report = std::move(shared.slots.front().build_report);
  for (SharedJobState::Result& result : shared.results) add_share(report, 0, std::move(result.piece_report));
  report.devices = {{device.device.info.name, report.slices}};
  report.seconds = shared.seconds_since_start();
  sum_up_time(report);
  return report;
}

Report execute(const Engine& engine, const std::shared_ptr<Operation>& operation, JobContext context) {
  try {
    fill_in_defaults(engine, context);
    // The copies keep both alive even if on_progress destroys the caller's.
    return plan_and_run(Engine(engine), std::shared_ptr(operation), context);
  } catch (const std::bad_alloc&) {
    throw error_in(std::current_exception());
  } catch (const std::system_error& error) {
    if (!is_failure_to_start_thread(error)) throw;
    throw error_in(std::current_exception());
  }
}

}  // namespace clfit::exec
