#include "run/supervisor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "core/error.hpp"
#include "device/discovery.hpp"
#include "device/runtime_use.hpp"
#include "run/callbacks.hpp"
#include "run/cutting.hpp"
#include "run/engine_state.hpp"
#include "run/worker.hpp"

namespace clfit::run {

bool is_failure_to_start_thread(const std::exception& error) {
  const auto* const from_system = dynamic_cast<const std::system_error*>(&error);
  return from_system != nullptr && from_system->code() == std::errc::resource_unavailable_try_again;
}

Error error_in(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {{"out-of-host-memory", Severity::error, "the host ran out of memory.",
             "free some memory, or lower --memory if the device is a CPU, whose buffers are host memory."},
            Error::Stage::running};
  } catch (const std::exception& error) {
    if (is_failure_to_start_thread(error)) {
      return {{"out-of-host-memory", Severity::error, "a thread could not be started.",
               "raise the limit on memory (ulimit -d, ulimit -v) or on processes (ulimit -u, or the "
               "container's)."},
              Error::Stage::running};
    }
    return {{"internal-error", Severity::error, error.what()}, Error::Stage::running};
  } catch (...) {
    return {{"internal-error", Severity::error, "the caller's own code threw."}, Error::Stage::running};
  }
}

void Tally::add(std::size_t seat, Report figures) {
  report.slices += figures.slices;
  report.devices[seat].slices += figures.slices;
  report.peak_device_bytes = std::max(report.peak_device_bytes, figures.peak_device_bytes);
  report.uploaded_bytes += figures.uploaded_bytes;
  report.downloaded_bytes += figures.downloaded_bytes;
  std::move(figures.trace.begin(), figures.trace.end(), std::back_inserter(report.trace));
}

void Tally::note(const Job& job, const Output& output) {
  if (job.plan.arrays().at(output.array).access == plan::Access::write)
    written.push_back({output.array, output.work, output.region});
}

void add_new_warning(Report& report, const Finding& warning) {
  const auto says_the_same = [&](const Finding& known) { return known.message == warning.message; };
  if (std::none_of(report.warnings.begin(), report.warnings.end(), says_the_same))
    report.warnings.push_back(warning);
}

void check_not_stopped(const EngineOptions& options, Error::Stage stage) {
  if (options.stop.stop_requested())
    throw Error({"stopped", Severity::error, "the job was stopped before its end.", ""}, stage);
}

Supervisor::Supervisor(const Engine& engine, const Job& whole, std::vector<Crew::Seat> seats,
                       const CopyLimits& copy_limits, Tally& tally)
    : engine_(engine),
      whole_(whole),
      seats_(std::move(seats)),
      copy_limits_(copy_limits),
      tally_(tally),
      ledger_(engine.state().ledger) {}

void Supervisor::open(const std::function<Cut()>& propose_cut) {
  if (!ledger_) {
    cut_ = propose_cut();
    return;
  }
  const auto deliver = [this](const Output& output, const Store& store) {
    std::unique_lock<std::mutex> turn;
    if (crew_) turn = std::unique_lock(crew_->host_mutex);
    whole_.deliver(output, output.bytes, store);
    tally_.note(whole_, output);
  };
  const auto note_progress = [this](std::size_t finished_pieces) {
    report_progress(engine_.state(), finished_pieces, piece_count());
  };
  cut_ = ledger_->open({propose_cut, deliver, note_progress});
}

void Supervisor::form_crew(std::shared_ptr<Work> work, std::uint64_t refused_bytes) {
  const detail::EngineState& lead = engine_.state();
  std::vector<Crew::Seat> seats = std::move(seats_);
  // A lone piece goes to the first strong device, which must leave the host's arrays fit for another to try.
  const auto is_at_work = [](const Crew::Seat& seat) { return !seat.stands_by; };
  const bool has_lone_piece = piece_count() <= 1 && std::ranges::count_if(seats, is_at_work) > 1;
  if (has_lone_piece) {
    const auto is_strong = [](const Crew::Seat& seat) { return !seat.stands_by && !seat.is_on_trial; };
    const Crew::Seat& first = *std::ranges::find_if(seats, is_strong);
    for (Crew::Seat& seat : seats) seat.stands_by = &seat != &first;
  }
  const bool always_isolates = has_lone_piece || lead.options.timeout_seconds > 0;
  std::vector<Dealer::Member> members;
  members.reserve(seats.size());
  for (const Crew::Seat& seat : seats)
    members.push_back({seat.engine.device().name, device::strength_of(seat.engine.device()), seat.stands_by});
  std::vector<std::uint64_t> weights;
  weights.reserve(piece_count());
  for (const Piece& piece : cut_.pieces) weights.push_back(piece.weight);
  const std::uint64_t most_slice_weight =
      std::min(most_slice_weight_for(lead.options, whole_, cut_), copy_limits_.most_weight);
  const bool holds_nothing =
      copy_limits_.apply() && !whole_.why_whole.empty() && seats.size() == 1 && !ledger_;

  // NOLINTNEXTLINE(modernize-make-shared): Clang 15 cannot make an aggregate that way.
  crew_ = std::shared_ptr<Crew>(
      new Crew{std::move(work), cut_, ledger_ != nullptr, ledger_ && ledger_->is_resumable(),
               most_slice_weight, copy_limits_.most_input_bytes, holds_nothing, refused_bytes, tally_.start,
               Dealer(members, std::move(weights), always_isolates), std::move(seats)});
  crew_->has_all_pieces = !ledger_ || cut_.pieces.empty();
  for (; !ledger_ && undelivered_pieces_ < piece_count(); ++undelivered_pieces_)
    crew_->dealer.offer(undelivered_pieces_);
}

void Supervisor::run(std::shared_ptr<Work> work, std::uint64_t refused_bytes) {
  std::exception_ptr failure;
  try {
    form_crew(std::move(work), refused_bytes);
    for (std::size_t seat = 0; seat < crew_->seats.size() && piece_count() > 0; ++seat) {
      if (!crew_->seats[seat].stands_by) start_worker(crew_, seat);
    }
    watch();
  } catch (...) {
    failure = std::current_exception();
  }
  // A child that on_progress forked has no workers to wait for.
  device::check_not_forked();
  if (crew_) disband();
  if (crew_) report_seats();
  if (ledger_)
    return ledger_->close(tally_.report, failure ? std::optional(error_in(failure)) : std::nullopt);
  if (failure) std::rethrow_exception(failure);
}

void Supervisor::watch() {
  using namespace std::chrono_literals;
  const EngineOptions& options = engine_.state().options;
  const bool has_others = ledger_ && ledger_->process_count() > 1;
  std::unique_lock lock(crew_->mutex);
  for (;;) {
    check_not_stopped(options, Error::Stage::running);
    grant_wishes(lock);
    if (undelivered_pieces_ == 0 && crew_->has_all_pieces) return;
    if (!crew_->results.empty()) {
      Crew::Result result = std::move(crew_->results.front());
      crew_->results.pop_front();
      crew_->changed.notify_all();
      lock.unlock();
      deliver(std::move(result));
      lock.lock();
      continue;
    }
    abandon_hung_devices();
    check_some_device_is_left();
    call_up_standbys();
    const bool is_wanted = std::any_of(crew_->seats.begin(), crew_->seats.end(), [](const Crew::Seat& seat) {
      return seat.wish != Crew::Seat::Wish::none;
    });
    if (!is_wanted) crew_->changed.wait_for(lock, has_others ? 500us : 10000us);
  }
}

void Supervisor::grant_wishes(std::unique_lock<std::mutex>& lock) {
  using Wish = Crew::Seat::Wish;
  if (!ledger_) return;
  lock.unlock();
  ledger_->serve();
  lock.lock();
  for (Crew::Seat& seat : crew_->seats) {
    if (seat.wish == Wish::none) continue;
    if (!crew_->has_all_pieces) {
      const bool is_idle = seat.wish == Wish::to_start;
      lock.unlock();
      const Ledger::Claim claim = ledger_->claim(is_idle);
      lock.lock();
      for (const std::size_t piece : claim.pieces) crew_->dealer.offer(piece);
      undelivered_pieces_ += claim.pieces.size();
      crew_->has_all_pieces = claim.is_last;
    }
    seat.wish = Wish::none;
    crew_->changed.notify_all();
  }
}

void Supervisor::deliver(Crew::Result result) {
  tally_.add(result.seat, std::move(result.figures));
  --undelivered_pieces_;
  if (ledger_) return ledger_->finish(result.piece, std::move(result.outputs));
  for (const Output& output : result.outputs) {
    const std::lock_guard turn(crew_->host_mutex);
    whole_.deliver(output, output.bytes, store_in_memory);
    tally_.note(whole_, output);
  }
  report_progress(engine_.state(), piece_count() - undelivered_pieces_, piece_count());
}

void Supervisor::abandon_hung_devices() {
  using Activity = Crew::Seat::Activity;
  const double timeout_seconds = engine_.state().options.timeout_seconds;
  for (std::size_t index = 0; index < crew_->seats.size() && timeout_seconds > 0; ++index) {
    Crew::Seat& seat = crew_->seats[index];
    const bool is_building = seat.activity == Activity::building;
    const double limit_seconds =
        is_building ? std::max(timeout_seconds, least_build_seconds) : timeout_seconds;
    if (seat.activity == Activity::waiting || seat.failure ||
        crew_->now() - seat.active_since_seconds < limit_seconds)
      continue;
    // Between two slices, the next one is held up.
    const std::size_t piece = seat.launching_piece.value_or(crew_->dealer.oldest_piece(index).value_or(
        std::min(piece_count() - undelivered_pieces_, piece_count() - 1)));
    const std::string message =
        fmt::format("{} did not {} slice {} of {} ({}) within {} s, and is abandoned.",
                    seat.engine.device().name, is_building ? "get ready for" : "finish", piece, piece_count(),
                    plan::describe_work(whole_.plan, cut_.pieces[piece].work), limit_seconds);
    const char* fix =
        is_building
            ? "check the device and its driver; or, if compiling does take that long, raise --timeout."
            : "look for a loop that never ends; or, if slices do take that long, raise --timeout or lower "
              "--memory.";
    seat.failure = std::make_exception_ptr(
        Error({"device-timeout", Severity::error, message, fix}, Error::Stage::running));
    seat.has_left = true;
    *seat.is_expected_back = false;
    seat.engine.state().mutex.abandon();
    crew_->dealer.dismiss(index);
    crew_->changed.notify_all();
  }
}

void Supervisor::call_up_standbys() {
  std::vector<Crew::Seat>& seats = crew_->seats;
  const auto is_at_work = [](const Crew::Seat& seat) { return !seat.stands_by && !seat.has_left; };
  const bool are_all_needed = std::none_of(seats.begin(), seats.end(), is_at_work);
  const bool are_cores_free = crew_->dealer.is_bound_by_kernels();
  for (std::size_t index = 0; index < seats.size(); ++index) {
    const bool is_called = are_all_needed || (are_cores_free && seats[index].joins_late);
    if (!is_called || !std::exchange(seats[index].stands_by, false)) continue;
    if (are_all_needed) seats[index].is_on_trial = false;
    crew_->dealer.admit(index);
    start_worker(crew_, index);
  }
}

void Supervisor::check_some_device_is_left() const {
  const std::vector<Crew::Seat>& seats = crew_->seats;
  for (const Crew::Seat& seat : seats) {
    if (seat.has_left && seat.has_spoiled) std::rethrow_exception(seat.failure);
  }
  if (std::any_of(seats.begin(), seats.end(), [](const Crew::Seat& seat) { return !seat.has_left; })) return;
  Finding finding = error_in(seats.front().failure).finding();
  const bool has_started = tally_.report.slices > 0 || crew_->refused_bytes > 0 ||
                           error_in(seats.front().failure).stage() == Error::Stage::running;
  if (seats.size() > 1) {
    finding.message = fmt::format("none of the {} devices is left.", seats.size());
    for (const Crew::Seat& seat : seats) {
      const std::string& name = seat.engine.device().name;
      const std::string cause = error_in(seat.failure).finding().message;
      finding.message += "\n  " + (cause.starts_with(name) ? cause : fmt::format("{}: {}", name, cause));
    }
  } else if (finding.id == "does-not-fit" && crew_->refused_bytes > 0) {
    finding.message = "the device has less memory free than its budget, and " + finding.message;
  }
  throw Error(std::move(finding), has_started ? Error::Stage::running : Error::Stage::before_launch);
}

void Supervisor::disband() {
  std::unique_lock lock(crew_->mutex);
  crew_->is_closed = true;
  crew_->changed.notify_all();
  crew_->changed.wait(lock, [&] {
    return std::all_of(crew_->seats.begin(), crew_->seats.end(),
                       [](const Crew::Seat& seat) { return seat.has_left || !seat.has_been_direct; });
  });
  lock.unlock();
  const std::lock_guard last_reader_has_passed(crew_->gate);
}

void Supervisor::report_seats() {
  const std::lock_guard lock(crew_->mutex);
  Report& report = tally_.report;
  std::size_t most_slices = 0;
  for (std::size_t index = 0; index < crew_->seats.size(); ++index) {
    const Crew::Seat& seat = crew_->seats[index];
    DeviceShare& share = report.devices[index];
    if (share.slices > most_slices) report.kernel = seat.notes.kernel;
    most_slices = std::max(most_slices, share.slices);
    for (const Finding& warning : seat.notes.warnings) add_new_warning(report, warning);
    if (!seat.failure) continue;
    const Finding cause = error_in(seat.failure).finding();
    share.failure = cause.message;
    report.warnings.push_back(
        {"device-lost", Severity::warning,
         fmt::format("{} left the job, and its unfinished slices went to the other devices: {}", share.name,
                     cause.message),
         cause.fix});
  }
}

}  // namespace clfit::run
