#include "exec/schedule/worker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "exec/schedule/budget_search.hpp"
#include "exec/schedule/partition.hpp"
#include "exec/stream/execution.hpp"

namespace clfit::exec {
namespace {

using Activity = DeviceSlot::Activity;

/// Unwinds a worker whose job is over.
struct JobClosed : std::exception {};

/// The caller holds the device's mutex while it runs.
class Worker : SliceSource {
 public:
  /// With `on_step`, it is the job's only worker and runs on the caller's thread. It then takes a whole plan
  /// as one batch, so that outputs stay on the device from one slice to the next.
  Worker(SharedJobState& shared, std::size_t device_index, detail::DeviceState& device,
         const StepCallback* on_step = nullptr)
      : shared_(shared),
        index_(device_index),
        slot_(shared.slots[device_index]),
        device_(device),
        on_step_(on_step),
        most_weight_(shared.policy.most_slice_weight) {}

  /// Starts with `first_plan` if that is not null. When an allocation fails, it shrinks the budget and plans
  /// what is unfinished again.
  void run(const PlannedJob* first_plan) {
    BudgetSearch search(device_);
    for (;;) {
      try {
        if (search.has_begun()) warn(search.warning());
        begin(Activity::building);
        if (const PlannedJob* given = std::exchange(first_plan, nullptr)) {
          run_plan(*given);
        } else {
          run_plan(plan_pieces());
        }
        if (is_alone()) return;
        leave_if_closed();
      } catch (const Error& error) {
        const bool is_refusal = error.finding().id == FindingId::does_not_fit && !is_in_callback_;
        const bool goes_on = is_out_of_memory(error) ? is_retryable_ && search.after_failure()
                                                     : is_refusal && search.after_refusal();
        if (!goes_on && is_refusal && search.has_begun()) {
          fail(FindingId::does_not_fit,
               "the device has less memory free than its budget, and " + error.finding().message,
               Fix(error.finding()));
        }
        if (!goes_on) throw;
        if (!is_alone()) update([&] { shared_.scheduler.take_back(index_); });
      }
    }
  }

  /// Tells the supervisor that this thread now holds the device's mutex, unless the job is over.
  void note_holding() {
    update([&] { slot_.holder = std::this_thread::get_id(); });
    leave_if_closed();
    begin(Activity::building);
  }

  void leave_if_closed() const {
    if (shared_.is_closed) throw JobClosed();
  }

 private:
  [[nodiscard]] bool is_alone() const { return on_step_ != nullptr; }
  [[nodiscard]] bool is_out_of_memory(const Error& error) const {
    return error.finding().id == FindingId::device_out_of_memory && !is_in_callback_ && shared_.operation;
  }

  void begin(Activity activity) {
    if (is_alone()) return;
    const std::lock_guard lock(shared_.mutex);
    slot_.activity = activity;
    slot_.active_since_seconds = shared_.seconds_since_start();
  }

  template <class Change>
  void update(Change change) {
    const std::lock_guard lock(shared_.mutex);
    change();
    shared_.changed.notify_all();
  }

  void warn(Finding warning) override {
    update([&] {
      std::erase_if(slot_.build_report.warnings,
                    [&](const Finding& earlier) { return earlier.id == warning.id; });
      slot_.build_report.warnings.push_back(std::move(warning));
    });
  }

  PlannedJob plan_pieces() {
    const Partition& partition = shared_.partition;
    const bool is_same_kind = device_.device.info.name == partition.device_name;
    const std::shared_lock access(shared_.host_access);
    leave_if_closed();
    PlannedJob planned = shared_.operation->plan(
        slot_.engine, {partition.pieces, most_weight_, false, is_same_kind, shared_.policy.most_input_bytes});
    if (!is_same_kind || !planned.plan.moves_reduction_order()) return planned;
    const std::string cause =
        fmt::format("with {} bytes of its memory, {} cannot add up the job's sums in the planned order",
                    device_.budget.memory_bytes, device_.device.info.name);
    if (shared_.policy.must_keep_reduction_order) {
      refuse(FindingId::does_not_fit,
             cause + ". The journal fixed that order for larger limits, and a resumed job keeps it.",
             {"resume with the {} and {} of the run that began the journal, once the device "
              "can spare that much; or, to start afresh with less, delete the output's .journal and "
              ".unfinished files.",
              {{Option::memory}, {Option::max_alloc}}});
    }
    warn(make_finding(
        FindingId::summation_changed, Severity::warning,
        cause + ", so last bits may differ from another run's.",
        {"for repeatable bits, set {} to what the device can always spare.", {{Option::memory}}}));
    return planned;
  }

  void run_plan(const PlannedJob& planned) {
    planned_ = &planned;
    wants_new_plan_ = false;
    if (!is_alone()) {
      first_slices_.assign(shared_.partition.pieces.size() + 1, planned.plan.slices().size());
      for (std::size_t slice = planned.plan.slices().size(); slice-- > 0;)
        first_slices_[planned.plan.slices()[slice].piece] = slice;
    }
    Report built;
    const bool is_first_plan = !std::exchange(has_planned_, true);
    // If building fails for want of memory, all of the plan is unfinished.
    try {
      if (planned.build) planned.build(built);
    } catch (const Error& error) {
      if (is_alone() && is_out_of_memory(error))
        shared_.partition = partition_job(slot_.engine, *shared_.operation, planned, 0, {});
      throw;
    }
    for (Finding& warning : built.warnings) warn(std::move(warning));
    update([&] {
      slot_.build_report.kernel = built.kernel;
      slot_.build_report.guarded_arrays = built.guarded_arrays;
      slot_.build_report.paged_arrays = built.paged_arrays;
    });

    // A report's time does not include the first build, unless other devices work meanwhile.
    if (is_alone() && is_first_plan) shared_.start = std::chrono::steady_clock::now();
    trace_start_seconds_ = shared_.seconds_since_start();
    begin(Activity::running);
    Execution execution(device_, planned, *this, shared_.policy.traces);
    try {
      execution.run();
    } catch (const Error& error) {
      // If keeping the finished slices fails too, nothing says which they are, so the job must not go on.
      is_retryable_ = !is_alone() && execution.are_batches_retryable();
      if (is_alone() && is_out_of_memory(error)) is_retryable_ = keep_finished_slices(execution);
      update([&] { slot_.is_retryable = is_retryable_; });
      throw;
    } catch (...) {
      update([&] { slot_.is_retryable = execution.are_batches_retryable(); });
      throw;
    }
  }

  /// A lone worker's finished slices are in the caller's memory already, so the job's partition becomes the
  /// rest. Returns false if the rest cannot run again.
  bool keep_finished_slices(Execution& execution) {
    const std::vector<plan::Slice>& slices = planned_->plan.slices();
    std::vector<Output> written;
    Report piece_report = execution.salvage(written);
    // Nothing of a merged or whole output has come back yet.
    const bool starts_over = !planned_->unsplittable_reason.empty() || planned_->has_merged_arrays();
    const std::size_t first_open = starts_over ? 0 : execution.open_slice();
    if (first_open == slices.size() || !execution.is_retryable_from(slices[first_open].steps.begin))
      return false;
    // A window of an unfinished slice may be narrower in the next plan.
    const Box& open = slices[first_open].part.box;
    std::erase_if(written, [&](const Output& output) {
      return starts_over || plan::hull_of(open, output.box) == open;
    });
    piece_report.slices = first_open;
    finish({}, std::move(written), std::move(piece_report));
    earlier_slices_ += first_open;
    shared_.partition = partition_job(slot_.engine, *shared_.operation, *planned_, first_open, {});
    return true;
  }

  std::optional<SliceBatch> next(bool is_idle) override {
    if (is_alone()) {
      const std::size_t slice_count = planned_->plan.slices().size();
      if (std::exchange(wants_new_plan_, true) || slice_count == 0) return std::nullopt;
      return SliceBatch{{0, slice_count}};
    }
    std::unique_lock lock(shared_.mutex);
    for (bool has_asked = false;
         !shared_.is_closed && !wants_new_plan_ && slot_.role != DeviceSlot::Role::left;) {
      if (const auto piece = shared_.scheduler.assign(index_)) {
        if (is_idle) slot_.active_since_seconds = shared_.seconds_since_start();
        // Another device may be waiting for a piece that was kept back for this one.
        shared_.changed.notify_all();
        slot_.activity = Activity::running;
        slot_.uses_host_memory = !shared_.policy.isolates;
        return SliceBatch{{first_slices_[*piece], first_slices_[*piece + 1]},
                          *piece,
                          shared_.policy.buffering,
                          shared_.policy.isolates};
      }
      if (is_idle) slot_.activity = Activity::waiting;
      if (!shared_.has_all_pieces && !shared_.scheduler.has_available() &&
          !std::exchange(has_asked, !is_idle)) {
        slot_.request = is_idle ? DeviceSlot::Request::while_idle : DeviceSlot::Request::while_busy;
        const Activity before = std::exchange(slot_.activity, Activity::waiting);
        shared_.changed.notify_all();
        shared_.changed.wait(lock,
                             [&] { return slot_.request == DeviceSlot::Request::none || shared_.is_closed; });
        slot_.activity = before;
        slot_.active_since_seconds = shared_.seconds_since_start();
      } else if (is_idle) {
        // Another device may yet fail and give its pieces back.
        shared_.changed.wait(lock);
      } else {
        break;
      }
    }
    if (slot_.role == DeviceSlot::Role::left) throw JobClosed();
    return std::nullopt;
  }

  void note_step(std::size_t slice, bool ends_slice, double longest_launch_seconds) override {
    if (is_alone()) {
      is_in_callback_ = true;
      (*on_step_)(earlier_slices_ + slice + (ends_slice ? 1 : 0),
                  earlier_slices_ + planned_->plan.slices().size(), ends_slice);
      is_in_callback_ = false;
      return;
    }
    leave_if_closed();
    begin(Activity::running);
    shorten_launches(slice, longest_launch_seconds);
  }

  /// Asks for a plan with lighter slices if a launch came near the engine's limit.
  void shorten_launches(std::size_t slice, double launch_seconds) {
    const double limit_seconds = device_.options.max_launch_seconds;
    if (limit_seconds == 0 || launch_seconds <= limit_seconds / 2) return;
    if (launch_seconds > limit_seconds) {
      warn(make_finding(FindingId::launch_too_long, Severity::warning,
                        fmt::format("a launch on {} took {:.3g} s, and the limit is {:.3g} s.",
                                    device_.device.info.name, launch_seconds, limit_seconds),
                        "later slices were made smaller if they could be; one is at least a work-group."));
    }
    // A slice that is above the limit already is one that cannot be cut.
    const std::uint64_t weight = planned_->plan.slices()[slice].part.weight;
    if (weight > most_weight_) return;
    most_weight_ =
        static_cast<std::uint64_t>(static_cast<double>(weight) * limit_seconds / 4 / launch_seconds);
    wants_new_plan_ = true;
  }

  void note_compiling(bool is_compiling) override {
    begin(is_compiling ? Activity::building : Activity::running);
  }

  void note_launching(std::optional<std::size_t> piece) override {
    const std::lock_guard lock(shared_.mutex);
    slot_.launching_piece = piece;
  }

  void finish(const SliceBatch& batch, std::vector<Output> outputs, Report piece_report) override {
    for (TraceSpan& span : piece_report.trace) {
      span.start_seconds += trace_start_seconds_;
      span.end_seconds += trace_start_seconds_;
    }
    std::unique_lock lock(shared_.mutex);
    // The pieces of a device that has been abandoned belong to others now.
    if (slot_.role == DeviceSlot::Role::left) throw JobClosed();
    shared_.results.push_back({index_, batch.piece, std::move(outputs), std::move(piece_report)});
    if (is_alone()) return;
    shared_.scheduler.finish(index_);
    shared_.changed.notify_all();
    // Results must not pile up in memory behind a slow disk.
    slot_.activity = Activity::waiting;
    shared_.changed.wait(lock,
                         [&] { return shared_.results.size() <= shared_.slots.size() || shared_.is_closed; });
    slot_.activity = Activity::running;
    slot_.active_since_seconds = shared_.seconds_since_start();
  }

  void use_host(const std::function<void()>& use, bool is_shared) override {
    // The time that a slow file takes, for this worker or another, does not count against the device.
    begin(Activity::waiting);
    {
      std::unique_lock turn(shared_.host_mutex, std::defer_lock);
      if (!is_shared) turn.lock();
      const std::shared_lock access(shared_.host_access);
      leave_if_closed();
      use();
    }
    begin(Activity::running);
  }

  SharedJobState& shared_;
  std::size_t index_;
  DeviceSlot& slot_;
  detail::DeviceState& device_;
  const StepCallback* on_step_;
  std::uint64_t most_weight_;
  const PlannedJob* planned_ = nullptr;
  /// The first slice of each piece in the present plan, and then the number of slices.
  std::vector<std::size_t> first_slices_;
  /// The slices that a lone worker finished under earlier plans.
  std::size_t earlier_slices_ = 0;
  double trace_start_seconds_ = 0;
  bool has_planned_ = false;
  bool wants_new_plan_ = false;
  bool is_retryable_ = true;
  /// Stays set if the caller's callback throws, since its errors say nothing about this device.
  bool is_in_callback_ = false;
};

void run_worker_thread(SharedJobState& shared, std::size_t device_index) {
  DeviceSlot& slot = shared.slots[device_index];
  std::exception_ptr failure;
  try {
    detail::DeviceState& device = device_state(slot.engine);
    Worker worker(shared, device_index, device);
    std::unique_lock lock(device.mutex, std::defer_lock);
    while (!lock.try_lock_for(std::chrono::milliseconds(2))) {
      worker.leave_if_closed();
      // The job that has this device may be waiting for one of ours, so no piece can be kept back for it.
      const std::lock_guard guard(shared.mutex);
      shared.scheduler.take_back(device_index);
      shared.changed.notify_all();
    }
    worker.note_holding();
    shared.operation->open(slot.engine);
    worker.run(nullptr);
  } catch (const JobClosed&) {
    failure = nullptr;
  } catch (...) {
    failure = std::current_exception();
  }
  const std::lock_guard lock(shared.mutex);
  slot.role = DeviceSlot::Role::left;
  slot.activity = Activity::waiting;
  if (!slot.failure) slot.failure = failure;
  if (slot.is_retryable) shared.scheduler.take_back(device_index);
  shared.changed.notify_all();
}

}  // namespace

void start_worker(const std::shared_ptr<SharedJobState>& shared, std::size_t device_index) {
  shared->slots[device_index].wait_at_exit =
      start_thread([shared, device_index] { run_worker_thread(*shared, device_index); });
}

void run_lone_worker(SharedJobState& shared, detail::DeviceState& device, const PlannedJob& planned,
                     const StepCallback& on_step) {
  Worker(shared, 0, device, &on_step).run(&planned);
}

}  // namespace clfit::exec
