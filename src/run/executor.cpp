#include "run/executor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <optional>
#include <system_error>
#include <utility>

#include "core/error.hpp"
#include "run/callbacks.hpp"
#include "run/cutting.hpp"
#include "run/execution.hpp"
#include "run/host_copies.hpp"
#include "run/seating.hpp"
#include "run/supervisor.hpp"
#include "run/time_spent.hpp"

namespace clfit::run {
namespace {

constexpr std::uint64_t pieces_for_each_device = 8;

/// All of a plan as one order.
class WholeFeed : public Feed {
 public:
  WholeFeed(detail::EngineState& device, const Job& job, Tally& tally)
      : device_(device), job_(job), tally_(tally) {}

  std::optional<Order> next(bool /*is_idle*/) override {
    if (std::exchange(has_ordered_, true) || job_.plan.slices().empty()) return std::nullopt;
    return Order{{0, job_.plan.slices().size()}};
  }

  void note_step(std::size_t slice, bool ends_slice, double /*longest_launch_seconds*/) override {
    const std::size_t count = job_.plan.slices().size();
    if (ends_slice && job_.reports_progress) report_progress(device_, slice + 1, count);
    if (!ends_slice || slice + 1 < count) check_not_stopped(device_.options, Error::Stage::running);
  }

  void finish(const Order& /*order*/, std::vector<Output> outputs, Report figures) override {
    tally_.written = std::move(outputs);
    tally_.add(0, std::move(figures));
  }

 private:
  detail::EngineState& device_;
  const Job& job_;
  Tally& tally_;
  bool has_ordered_ = false;
};

/// What is left of a job after the device ran out of memory.
struct Remainder {
  std::size_t first_slice = 0;
  std::uint64_t refused_bytes = 0;
};

std::optional<Remainder> run_on_this_thread(detail::EngineState& device, const Job& job, Tally& tally,
                                            bool may_recover) {
  if (job.build) job.build(tally.report);
  tally.start = std::chrono::steady_clock::now();
  WholeFeed feed(device, job, tally);
  Execution execution(device, job, feed);
  try {
    execution.run();
    return std::nullopt;
  } catch (const Error& error) {
    if (!may_recover || error.finding().id != device::out_of_memory_id) throw;
    std::vector<Output> written;
    Report figures = execution.salvage(written);
    // Nothing of a merged or whole output has come back yet.
    const bool starts_over = !job.why_whole.empty() || job.has_merged_arrays();
    figures.slices = starts_over ? 0 : execution.open_slice();
    if (figures.slices == job.plan.slices().size() ||
        execution.has_spoiled(job.plan.slices()[figures.slices].steps.begin))
      throw;
    // A window of an unfinished slice may come back narrower.
    std::erase_if(written, [&](const Output& output) {
      const Box& open = job.plan.slices()[figures.slices].part.work;
      return starts_over || plan::hull_of(open, output.work) == open;
    });
    const Remainder remainder{figures.slices, std::max<std::uint64_t>(device.memory.asked_bytes(), 1)};
    tally.written = std::move(written);
    tally.add(0, std::move(figures));
    return remainder;
  }
}

/// The plan for a job that needs no supervisor, if that is to have smaller steps than `whole` has.
std::optional<Job> plan_smaller_steps(const Engine& engine, Work& work, const Job& whole, const Cut& cut,
                                      const CopyLimits& copy_limits) {
  const std::uint64_t weight_to_stop = most_slice_weight_for(engine.state().options, whole, cut);
  if (weight_to_stop == unlimited && !copy_limits.apply()) return std::nullopt;
  try {
    Job job = work.plan(engine, {cut.pieces, std::min(weight_to_stop, copy_limits.most_weight), false, true,
                                 copy_limits.most_input_bytes});
    // Where every large array is whole, cutting spares no memory.
    if (weight_to_stop == unlimited && job.plan.needed_bytes() >= whole.plan.needed_bytes())
      return std::nullopt;
    return job;
  } catch (const Error& error) {
    // Halving pieces cannot find every cut that the first plan can.
    if (error.finding().id != "does-not-fit") throw;
    return std::nullopt;
  }
}

Report closed(Tally& tally) {
  tally.report.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - tally.start).count();
  sum_up_time(tally.report);
  return std::move(tally.report);
}

std::size_t process_count(const detail::EngineState& lead) {
  return lead.ledger ? lead.ledger->process_count() : 1;
}

CutAim aim_for(const detail::EngineState& lead, const Job& whole, const std::vector<Crew::Seat>& seats,
               const CopyLimits& copy_limits) {
  const auto is_at_work = [](const Crew::Seat& seat) { return !seat.stands_by; };
  const std::size_t device_count =
      std::count_if(seats.begin(), seats.end(), is_at_work) * process_count(lead);
  const bool wants_fine = (lead.ledger && lead.ledger->is_resumable()) ||
                          lead.options.max_launch_seconds > 0 ||
                          (lead.options.stop.stop_possible() && !whole.is_brief);
  // Uncut, a job that merges would be one piece, whose updates all wait in host memory in case it fails.
  const bool wants_some = device_count > 1 || (seats.size() > 1 && whole.has_merged_arrays());
  return {std::max(wants_fine ? fine_piece_count : 1, wants_some ? pieces_for_each_device * device_count : 1),
          device_count > 1, copy_limits.most_weight};
}

/// Says why a job gets less from the engine than was asked for.
void explain_limits(const detail::EngineState& lead, const Job& whole, const CutAim& aim, const Cut& cut,
                    Report& report) {
  std::string cause = whole.why_whole;
  std::string fix = "give each output a window, or say how its copies combine with --merge.";
  if (whole.has_device_arrays()) {
    cause = "it has a device array";
    fix = "pass host arrays.";
  } else if (cause.empty()) {
    // A small job is not worth a word, and a weak device is left out on purpose.
    if (cut.pieces.size() != 1 || aim.piece_count == 1 || whole.is_bound_by_arithmetic ||
        cut.pieces.front().weight / 4 <= whole.least_weight_limit())
      return;
    cause = "its windows allow no cut";
    fix = "run it with --plan and a --memory that is too small, which says what prevents one.";
  }
  if (!lead.peers.empty() || process_count(lead) > 1) {
    report.warnings.push_back({"stays-on-one-device", Severity::warning,
                               fmt::format("the job stays on one device, since {}.", cause), fix});
  }
  if (lead.ledger && lead.ledger->is_resumable() && cut.pieces.size() == 1) {
    report.warnings.push_back({"not-resumable", Severity::warning,
                               fmt::format("a broken run of this job starts afresh, since {}.", cause), fix});
  }
}

bool needs_supervisor(const detail::EngineState& lead) {
  return lead.ledger || lead.options.timeout_seconds > 0 || lead.options.max_launch_seconds > 0;
}

Report plan_and_run(const Engine& engine, const std::shared_ptr<Work>& work) {
  detail::EngineState& lead = engine.state();
  std::unique_lock lock(lead.mutex);
  if (!lead.ledger) check_not_stopped(lead.options, Error::Stage::before_launch);
  work->open(engine);
  const Job whole = work->plan(engine, {});
  Tally tally{.report = {.devices = {{lead.device.info.name}}, .warnings = lead.warnings}};
  for (const Engine& peer : lead.peers) tally.report.devices.push_back({peer.device().name});
  if (whole.has_device_arrays() && process_count(lead) > 1) {
    refuse("usage", "a job that is shared among processes was given a device array.",
           "pass host arrays, or use an engine without a communicator.");
  }
  if (lead.ledger) lead.ledger->require_same_job(std::bind_front(&Work::describe, work));

  const std::vector<Crew::Seat> seats = seats_for(engine, whole);
  const CopyLimits copy_limits = copy_limits_for(lead, whole, seats.size());
  Supervisor supervisor(engine, whole, seats, copy_limits, tally);
  const CutAim aim = aim_for(lead, whole, seats, copy_limits);
  const bool is_supervised = needs_supervisor(lead) || seats.size() > 1;
  if (is_supervised || aim.piece_count > 1 || copy_limits.apply())
    supervisor.open([&] { return cut_job(engine, *work, whole, 0, aim); });
  explain_limits(lead, whole, aim, supervisor.cut(), tally.report);
  if (is_supervised || (aim.piece_count > 1 && supervisor.piece_count() > 1)) {
    lock.unlock();
    tally.start = std::chrono::steady_clock::now();
    supervisor.run(work, 0);
  } else {
    const std::optional<Job> smaller =
        plan_smaller_steps(engine, *work, whole, supervisor.cut(), copy_limits);
    const Job& job = smaller ? *smaller : whole;
    if (const auto remainder = run_on_this_thread(lead, job, tally, true)) {
      // A piece's updates are held in host memory until it is complete, so no piece should be most of the
      // job.
      supervisor.open(
          [&] { return cut_job(engine, *work, job, remainder->first_slice, {pieces_for_each_device}); });
      lock.unlock();
      supervisor.run(work, remainder->refused_bytes);
    }
  }
  work->conclude(tally.written);
  return closed(tally);
}

}  // namespace

bool is_plain(const Engine& engine) {
  return engine.state().peers.empty() && !needs_supervisor(engine.state());
}

Report execute_here(detail::EngineState& device, const Job& job) {
  Tally tally{.report = {.devices = {{device.device.info.name}}}};
  run_on_this_thread(device, job, tally, false);
  return closed(tally);
}

Report execute(const Engine& engine, const std::shared_ptr<Work>& work) {
  try {
    // The copy keeps the engine alive even if on_progress destroys the caller's.
    return plan_and_run(Engine(engine), work);
  } catch (const std::bad_alloc&) {
    throw error_in(std::current_exception());
  } catch (const std::system_error& error) {
    if (!is_failure_to_start_thread(error)) throw;
    throw error_in(std::current_exception());
  }
}

}  // namespace clfit::run
