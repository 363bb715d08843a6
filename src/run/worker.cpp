#include "run/worker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <list>
#include <thread>
#include <utility>

#include "core/error.hpp"
#include "device/runtime_use.hpp"
#include "run/budget_search.hpp"
#include "run/cutting.hpp"
#include "run/execution.hpp"

namespace clfit::run {
namespace {

using namespace std::chrono_literals;
using Activity = Crew::Seat::Activity;

/// The job is over, for better or worse.
struct CrewClosed : std::exception {};

/// The workers of all crews. It is never destroyed, since a thread may outlive main().
struct Roll {
  static Roll& of_process() {
    static auto* const roll = new Roll;
    return *roll;
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::list<std::shared_ptr<std::atomic<bool>>> expectations;
};

class Worker : Feed {
 public:
  Worker(Crew& crew, std::size_t seat)
      : crew_(crew),
        seat_(seat),
        engine_(crew.seats[seat].engine),
        device_(engine_.state()),
        most_weight_(crew.most_slice_weight),
        is_on_trial_(crew.seats[seat].is_on_trial) {}

  void work() {
    std::exception_ptr failure;
    try {
      std::unique_lock lock(device_.mutex, std::defer_lock);
      while (!lock.try_lock_for(2ms)) leave_if_closed();
      begin(Activity::building);
      crew_.work->open(engine_);
      run_within_memory();
    } catch (const CrewClosed&) {
      failure = nullptr;
    } catch (...) {
      failure = std::current_exception();
    }
    update([&](Crew::Seat& seat) {
      seat.has_left = true;
      seat.activity = Activity::waiting;
      if (!seat.failure) seat.failure = failure;
      crew_.dealer.dismiss(seat_);
    });
  }

 private:
  template <class Change>
  void update(Change change) {
    const std::lock_guard lock(crew_.mutex);
    change(crew_.seats[seat_]);
    crew_.changed.notify_all();
  }

  void begin(Activity activity) {
    const std::lock_guard lock(crew_.mutex);
    crew_.seats[seat_].activity = activity;
    crew_.seats[seat_].active_since_seconds = crew_.now();
  }

  void warn(Finding warning) {
    update([&](Crew::Seat& seat) {
      std::erase_if(seat.notes.warnings, [&](const Finding& earlier) { return earlier.id == warning.id; });
      seat.notes.warnings.push_back(std::move(warning));
    });
  }

  void leave_if_closed() const {
    if (crew_.is_closed) throw CrewClosed();
  }

  void run_within_memory() {
    BudgetSearch search(device_);
    if (seat_ == 0 && crew_.refused_bytes > 0) search.after_failure(crew_.refused_bytes);
    for (;;) {
      try {
        if (search.has_begun()) warn(search.warning());
        run_one_plan();
        leave_if_closed();
      } catch (const Error& error) {
        const std::string& id = error.finding().id;
        const bool goes_on = id == device::out_of_memory_id
                                 ? !has_spoiled_ && search.after_failure(device_.memory.asked_bytes())
                                 : id == "does-not-fit" && search.after_refusal();
        if (!goes_on) throw;
        update([&](Crew::Seat&) { crew_.dealer.give_back(seat_); });
      }
    }
  }

  /// Even the lightest piece may take a weak device far longer than the job lasts. A launch cannot be called
  /// back, so its first piece goes in slices small enough to leave the cores soon after the job has ended.
  [[nodiscard]] std::uint64_t trial_weight(const Job& job) const {
    constexpr std::uint64_t most_trial_slices_in_job = 65536;
    return std::max(weight_of(crew_.cut.pieces) / most_trial_slices_in_job, job.least_weight_limit());
  }

  Job plan_pieces() {
    const bool is_same_kind = device_.device.info.name == crew_.cut.device_name;
    const std::shared_lock pass(crew_.gate);
    leave_if_closed();
    const auto plan_for = [&](std::uint64_t most_weight) {
      return crew_.work->plan(engine_, {crew_.cut.pieces, std::min(most_weight, most_weight_), false,
                                        is_same_kind, crew_.most_input_bytes});
    };
    Job job = plan_for(is_on_trial_ ? trial_weight(plan_for(unlimited)) : unlimited);
    if (!is_same_kind || !job.plan.moves_summation()) return job;
    const std::string cause =
        fmt::format("with {} bytes of its memory, {} cannot add up the job's sums in the planned order",
                    device_.budget.memory_bytes, device_.device.info.name);
    if (crew_.must_keep_summation)
      refuse("does-not-fit",
             cause + ". The journal fixed that order for larger limits, and a resumed job keeps it.",
             "resume with the --memory and --max-alloc of the run that began the journal, once the device "
             "can spare that much; or, to start afresh with less, delete the output's .journal and "
             ".unfinished files.");
    warn({"summation-changed", Severity::warning, cause + ", so last bits may differ from another run's.",
          "for repeatable bits, give a --memory that the device can always spare."});
    return job;
  }

  void run_one_plan() {
    begin(Activity::building);
    const Job job = plan_pieces();
    plan_ = &job.plan;
    wants_new_plan_ = false;
    first_slices_.assign(crew_.cut.pieces.size() + 1, job.plan.slices().size());
    for (std::size_t slice = job.plan.slices().size(); slice-- > 0;)
      first_slices_[job.plan.slices()[slice].piece] = slice;
    Report notes;
    if (job.build) job.build(notes);
    for (Finding& warning : notes.warnings) warn(std::move(warning));
    update([&](Crew::Seat& seat) { seat.notes.kernel = notes.kernel; });

    trace_start_seconds_ = crew_.now();
    begin(Activity::running);
    Execution execution(device_, job, *this);
    try {
      execution.run();
    } catch (...) {
      has_spoiled_ = execution.has_spoiled_an_order();
      update([&](Crew::Seat& seat) { seat.has_spoiled = has_spoiled_; });
      throw;
    }
  }

  std::optional<Order> next(bool is_idle) override {
    using Wish = Crew::Seat::Wish;
    std::unique_lock lock(crew_.mutex);
    Crew::Seat& seat = crew_.seats[seat_];
    if (is_on_trial_ && !is_idle) return std::nullopt;
    for (bool has_asked = false; !crew_.is_closed && !wants_new_plan_;) {
      if (const auto deal = crew_.dealer.deal(seat_, crew_.now())) {
        if (is_idle) seat.active_since_seconds = crew_.now();
        seat.activity = Activity::running;
        seat.has_been_direct |= deal->is_direct;
        const Held held = deal->is_direct && !crew_.holds_all ? Held::unrepeatable : Held::all;
        return Order{{first_slices_[deal->piece], first_slices_[deal->piece + 1]},
                     deal->piece,
                     crew_.holds_nothing ? Held::none : held,
                     !deal->is_direct};
      }
      if (is_idle) seat.activity = Activity::waiting;
      if (!crew_.has_all_pieces && !crew_.dealer.has_undealt() && !std::exchange(has_asked, !is_idle)) {
        seat.wish = is_idle ? Wish::to_start : Wish::to_look_ahead;
        crew_.changed.notify_all();
        crew_.changed.wait(lock, [&] { return seat.wish == Wish::none || crew_.is_closed; });
        seat.active_since_seconds = crew_.now();
      } else if (is_idle) {
        // Another's piece may become overdue without any news.
        crew_.changed.wait_for(lock, 1ms);
      } else {
        break;
      }
    }
    return std::nullopt;
  }

  void note_step(std::size_t slice, bool /*ends_slice*/, double longest_launch_seconds) override {
    leave_if_closed();
    begin(Activity::running);
    const double limit_seconds = device_.options.max_launch_seconds;
    if (limit_seconds == 0 || longest_launch_seconds <= limit_seconds / 2) return;
    if (longest_launch_seconds > limit_seconds) {
      warn({"launch-too-long", Severity::warning,
            fmt::format("a launch on {} took {:.3g} s, and the limit is {:.3g} s.", device_.device.info.name,
                        longest_launch_seconds, limit_seconds),
            "later slices were made smaller if they could be; one is at least a work-group."});
    }
    // A slice above the limit already is one that cannot be cut.
    const std::uint64_t weight = plan_->slices()[slice].part.weight;
    if (weight > most_weight_) return;
    most_weight_ =
        static_cast<std::uint64_t>(static_cast<double>(weight) * limit_seconds / 4 / longest_launch_seconds);
    wants_new_plan_ = true;
  }

  void note_compiling(bool is_compiling) override {
    begin(is_compiling ? Activity::building : Activity::running);
  }

  void note_launching(std::optional<std::size_t> piece) override {
    const std::lock_guard lock(crew_.mutex);
    crew_.seats[seat_].launching_piece = piece;
  }

  void finish(const Order& order, std::vector<Output> outputs, Report figures) override {
    for (TraceSpan& span : figures.trace) {
      span.start_seconds += trace_start_seconds_;
      span.end_seconds += trace_start_seconds_;
    }
    wants_new_plan_ |= std::exchange(is_on_trial_, false);
    std::unique_lock lock(crew_.mutex);
    if (crew_.dealer.finish(seat_, crew_.now(), figures.uploaded_bytes + figures.downloaded_bytes))
      crew_.results.push_back({seat_, order.piece, std::move(outputs), std::move(figures)});
    crew_.changed.notify_all();
    // Results must not pile up in memory behind a slow disk.
    Crew::Seat& seat = crew_.seats[seat_];
    seat.activity = Activity::waiting;
    crew_.changed.wait(lock, [&] { return crew_.results.size() <= crew_.seats.size() || crew_.is_closed; });
    seat.activity = Activity::running;
    seat.active_since_seconds = crew_.now();
  }

  void use_host(const std::function<void()>& use, bool is_shared) override {
    {
      std::unique_lock turn(crew_.host_mutex, std::defer_lock);
      if (!is_shared) turn.lock();
      const std::shared_lock pass(crew_.gate);
      leave_if_closed();
      // A slow file is not the device's fault.
      begin(Activity::waiting);
      use();
    }
    begin(Activity::running);
  }

  Crew& crew_;
  std::size_t seat_;
  Engine engine_;
  detail::EngineState& device_;
  std::uint64_t most_weight_;
  bool is_on_trial_;
  const plan::Plan* plan_ = nullptr;
  /// For each piece, and for the end.
  std::vector<std::size_t> first_slices_;
  double trace_start_seconds_ = 0;
  bool wants_new_plan_ = false;
  bool has_spoiled_ = false;
};

}  // namespace

void start_worker(const std::shared_ptr<Crew>& crew, std::size_t seat) {
  // A runtime's own cleanup at exit would crash a thread that is still inside it.
  static const int registered = std::atexit([] { wait_for_workers(5s); });
  static_cast<void>(registered);
  Roll& roll = Roll::of_process();
  const std::lock_guard lock(roll.mutex);
  std::list entry{crew->seats[seat].is_expected_back};
  std::thread([own = crew, seat, &roll, place = entry.begin()]() mutable {
    Worker(*own, seat).work();
    own.reset();
    const std::lock_guard leaving(roll.mutex);
    roll.expectations.erase(place);
    roll.changed.notify_all();
  }).detach();
  roll.expectations.splice(roll.expectations.end(), entry);
}

bool wait_for_workers(std::chrono::milliseconds patience) {
  // The workers are the parent's, and one of them may have held the roll's mutex.
  if (device::is_forked_child()) return false;
  Roll& roll = Roll::of_process();
  std::unique_lock lock(roll.mutex);
  roll.changed.wait_for(lock, patience, [&] {
    return std::none_of(roll.expectations.begin(), roll.expectations.end(),
                        [](const auto& is_expected) { return is_expected->load(); });
  });
  return roll.expectations.empty();
}

}  // namespace clfit::run
