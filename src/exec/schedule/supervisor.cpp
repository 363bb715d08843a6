#include "exec/schedule/supervisor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/error.hpp"
#include "device/runtime_use.hpp"

namespace clfit::exec {

using Role = DeviceSlot::Role;

void check_not_stopped(const JobOptions& options, Error::Stage stage) {
  if (options.stop.stop_requested())
    throw Error(make_finding(FindingId::stopped, Severity::error, "the job was stopped before its end."),
                stage);
}

void Supervisor::report_progress(std::size_t finished_slices, std::size_t total_slices) const {
  if (!context_.options.on_progress) return;
  const DeviceLock::Callback running(device_state(engine_).mutex);
  context_.options.on_progress(finished_slices, total_slices);
  device::check_not_forked();
}

void Supervisor::add_piece_report(SharedJobState::Result& result) {
  report_.devices[result.device_index].slices += result.piece_report.slices;
  add_share(report_, result.device_index, std::move(result.piece_report));
}

void Supervisor::open(const std::function<Partition()>& propose) {
  if (!context_.coordinator) {
    shared_->partition = propose();
    return;
  }
  shared_->partition = context_.coordinator->open(
      {propose, [this](const Output& output, const Store& store) { deliver(output, store); },
       [this](std::size_t finished_pieces) { report_progress(finished_pieces, piece_count()); }});
}

void Supervisor::run_alone(const PlannedJob& planned) {
  const auto on_step = [&](std::size_t finished_slices, std::size_t total_slices, bool ends_slice) {
    if (ends_slice) report_progress(finished_slices, total_slices);
    if (finished_slices < total_slices) check_not_stopped(context_.options, Error::Stage::running);
  };
  run_lone_worker(*shared_, device_state(engine_), planned, on_step);
  for (SharedJobState::Result& result : shared_->results) {
    add_piece_report(result);
    std::ranges::move(result.outputs, std::back_inserter(written_));
  }
  report_devices();
}

void Supervisor::create_workers() {
  std::vector<std::uint64_t> weights;
  weights.reserve(piece_count());
  for (const Piece& piece : shared_->partition.pieces) weights.push_back(piece.weight);
  const std::lock_guard lock(shared_->mutex);
  shared_->start = std::chrono::steady_clock::now();
  shared_->scheduler = PieceScheduler(shared_->slots.size(), std::move(weights));
  shared_->has_all_pieces = !context_.coordinator || piece_count() == 0;
  for (; !context_.coordinator && undelivered_pieces_ < piece_count(); ++undelivered_pieces_)
    shared_->scheduler.offer(undelivered_pieces_);
  std::size_t worker_count = 0;
  for (std::size_t index = 0; index < shared_->slots.size(); ++index) {
    DeviceSlot& slot = shared_->slots[index];
    // A device that would get no piece need not build the kernels.
    if (worker_count == piece_count()) slot.role = Role::fallback;
    if (slot.role != Role::active) continue;
    shared_->scheduler.expect(index);
    start_worker(shared_, index);
    ++worker_count;
  }
}

void Supervisor::run_workers() {
  std::exception_ptr failure;
  try {
    create_workers();
    watch();
  } catch (...) {
    failure = std::current_exception();
  }
  // A child that on_progress forked has no workers to wait for.
  device::check_not_forked();
  stop_workers();
  report_devices();
  // Only other ranks need to hear of a failure, so without them the caller's own exception keeps its type.
  if (context_.coordinator && (!failure || has_other_ranks()))
    return context_.coordinator->close(report_, failure ? std::optional(error_in(failure)) : std::nullopt);
  if (failure) std::rethrow_exception(failure);
}

void Supervisor::watch() {
  using namespace std::chrono_literals;
  const auto is_asking = [](const DeviceSlot& slot) { return slot.request != DeviceSlot::Request::none; };
  const auto is_finished = [&] { return undelivered_pieces_ == 0 && shared_->has_all_pieces; };
  std::unique_lock lock(shared_->mutex);
  for (;;) {
    if (!is_finished()) check_not_stopped(context_.options, Error::Stage::running);
    fetch_pieces_for_workers(lock);
    if (is_finished()) return;
    if (!shared_->results.empty()) {
      SharedJobState::Result result = std::move(shared_->results.front());
      shared_->results.pop_front();
      shared_->changed.notify_all();
      lock.unlock();
      deliver(std::move(result));
      lock.lock();
      continue;
    }
    abandon_hung_devices();
    check_some_device_is_left();
    start_fallback_devices();
    // Neither a stop request, a timeout nor another rank's message notifies this thread, so it polls.
    if (std::ranges::none_of(shared_->slots, is_asking))
      shared_->changed.wait_for(lock, has_other_ranks() ? 500us : 10000us);
  }
}

void Supervisor::fetch_pieces_for_workers(std::unique_lock<std::mutex>& lock) {
  if (!context_.coordinator) return;
  lock.unlock();
  context_.coordinator->serve();
  lock.lock();
  for (DeviceSlot& slot : shared_->slots) {
    if (slot.request == DeviceSlot::Request::none) continue;
    if (!shared_->has_all_pieces) {
      const bool is_idle = slot.request == DeviceSlot::Request::while_idle;
      lock.unlock();
      const PieceCoordinator::Claim claim = context_.coordinator->claim(is_idle);
      lock.lock();
      for (const std::size_t piece : claim.pieces) shared_->scheduler.offer(piece);
      undelivered_pieces_ += claim.pieces.size();
      shared_->has_all_pieces = claim.is_last;
    }
    slot.request = DeviceSlot::Request::none;
    shared_->changed.notify_all();
  }
}

void Supervisor::deliver(const Output& output, const Store& store) {
  const std::lock_guard turn(shared_->host_mutex);
  whole_.deliver(output, output.bytes, store);
  if (whole_.plan.arrays().at(output.array).access == plan::Access::write)
    written_.push_back({output.array, output.box, output.region});
}

void Supervisor::deliver(SharedJobState::Result result) {
  add_piece_report(result);
  --undelivered_pieces_;
  if (context_.coordinator) return context_.coordinator->finish(result.piece, std::move(result.outputs));
  for (const Output& output : result.outputs) deliver(output, store_in_memory);
  report_progress(piece_count() - undelivered_pieces_, piece_count());
}

void Supervisor::abandon_hung_devices() {
  const double timeout_seconds = device_state(engine_).options.timeout_seconds;
  for (std::size_t index = 0; index < shared_->slots.size() && timeout_seconds > 0; ++index) {
    DeviceSlot& slot = shared_->slots[index];
    const bool is_building = slot.activity == DeviceSlot::Activity::building;
    // A step that moves its own windows, as a verified one does, spends much of its time on the host.
    const bool is_slow = is_building || whole_.moves_own_windows();
    const double limit_seconds = is_slow ? std::max(timeout_seconds, least_build_seconds) : timeout_seconds;
    if (slot.activity == DeviceSlot::Activity::waiting || slot.failure ||
        shared_->seconds_since_start() - slot.active_since_seconds < limit_seconds)
      continue;
    // A device that hangs between two pieces is said to hold up the next one.
    const std::size_t piece = slot.launching_piece.value_or(shared_->scheduler.oldest_piece(index).value_or(
        std::min(piece_count() - undelivered_pieces_, piece_count() - 1)));
    const std::string message =
        fmt::format("{} did not {} slice {} of {} ({}) within {} s, and is abandoned.",
                    slot.engine.device().name, is_building ? "get ready for" : "finish", piece, piece_count(),
                    plan::describe_box(whole_.plan, shared_->partition.pieces[piece].box), limit_seconds);
    const Fix fix =
        is_building
            ? Fix("check the device and its driver; or, if compiling does take that long, raise {}.",
                  {{Option::timeout}})
            : Fix("look for a loop that never ends; or, if slices do take that long, raise {} or lower {}.",
                  {{Option::timeout}, {Option::memory}});
    slot.failure = std::make_exception_ptr(
        Error(make_finding(FindingId::device_timeout, Severity::error, message, fix), Error::Stage::running));
    slot.role = Role::left;
    *slot.wait_at_exit = false;
    device_state(slot.engine).mutex.abandon();
    shared_->scheduler.take_back(index);
    shared_->changed.notify_all();
  }
}

void Supervisor::start_fallback_devices() {
  std::vector<DeviceSlot>& slots = shared_->slots;
  if (std::ranges::count(slots, Role::active, &DeviceSlot::role) > 0) return;
  for (std::size_t index = 0; index < slots.size(); ++index) {
    if (slots[index].role != Role::fallback) continue;
    slots[index].role = Role::active;
    start_worker(shared_, index);
  }
}

void Supervisor::check_some_device_is_left() const {
  const std::vector<DeviceSlot>& slots = shared_->slots;
  for (const DeviceSlot& slot : slots) {
    if (slot.role == Role::left && !slot.is_retryable) std::rethrow_exception(slot.failure);
  }
  if (std::ranges::count(slots, Role::left, &DeviceSlot::role) < std::ssize(slots)) return;
  const Error first = error_in(slots.front().failure);
  Finding finding = first.finding();
  if (slots.size() > 1) {
    finding.message = fmt::format("none of the {} devices is left.", slots.size());
    for (const DeviceSlot& slot : slots) {
      const std::string& name = slot.engine.device().name;
      const std::string cause = error_in(slot.failure).finding().message;
      finding.message += "\n  " + (cause.starts_with(name) ? cause : fmt::format("{}: {}", name, cause));
    }
  }
  throw Error(std::move(finding), report_.slices > 0 ? Error::Stage::running : first.stage());
}

void Supervisor::stop_workers() {
  std::unique_lock lock(shared_->mutex);
  shared_->is_closed = true;
  shared_->changed.notify_all();
  // Nobody watches the workers from here on, so a device that hangs in its last steps would block every later
  // job.
  constexpr double most_steps_in_flight = 3;
  const double timeout_seconds = device_state(engine_).options.timeout_seconds;
  const std::chrono::seconds patience(std::lround(seconds_to_wait(most_steps_in_flight * timeout_seconds)));
  for (const DeviceSlot& slot : shared_->slots) {
    if (timeout_seconds > 0 && slot.role == Role::active && slot.holder)
      device_state(slot.engine).mutex.set_deadline(*slot.holder, std::chrono::steady_clock::now() + patience);
  }
  shared_->changed.wait(lock, [&] {
    return std::ranges::none_of(shared_->slots, [](const DeviceSlot& slot) {
      return slot.role == Role::active && slot.uses_host_memory;
    });
  });
  lock.unlock();
  // Taking this lock waits for any worker that is in the middle of copying from or to the caller's memory.
  const std::lock_guard access(shared_->host_access);
}

void Supervisor::report_devices() {
  const std::lock_guard lock(shared_->mutex);
  std::size_t most_slices = 0;
  for (std::size_t index = 0; index < shared_->slots.size(); ++index) {
    const DeviceSlot& slot = shared_->slots[index];
    DeviceShare& share = report_.devices[index];
    if (share.slices > most_slices) report_.kernel = slot.build_report.kernel;
    most_slices = std::max(most_slices, share.slices);
    add_share(report_, index, slot.build_report);
    if (!slot.failure) continue;
    const Finding cause = error_in(slot.failure).finding();
    share.failure = cause.message;
    report_.warnings.push_back(
        make_finding(FindingId::device_lost, Severity::warning,
                     fmt::format("{} left the job, and its unfinished slices went to the other devices: {}",
                                 share.name, cause.message),
                     Fix(cause)));
  }
}

namespace {

/// Commands that overlap count once.
double busy_seconds(const std::vector<TraceSpan>& trace, TraceSpan::Lane lane) {
  std::vector<std::pair<double, double>> spans;
  for (const TraceSpan& span : trace) {
    if (span.lane == lane) spans.emplace_back(span.start_seconds, span.end_seconds);
  }
  std::sort(spans.begin(), spans.end());
  double seconds = 0;
  double counted_until = std::numeric_limits<double>::lowest();
  for (const auto& [start, end] : spans) {
    seconds += std::max(end - std::max(start, counted_until), 0.0);
    counted_until = std::max(counted_until, end);
  }
  return seconds;
}

}  // namespace

void add_share(Report& report, std::size_t first_device, Report share) {
  report.slices += share.slices;
  report.peak_device_bytes = std::max(report.peak_device_bytes, share.peak_device_bytes);
  report.uploaded_bytes += share.uploaded_bytes;
  report.downloaded_bytes += share.downloaded_bytes;
  report.guarded_arrays = std::max(report.guarded_arrays, share.guarded_arrays);
  report.paged_arrays = std::max(report.paged_arrays, share.paged_arrays);
  if (report.kernel.empty()) report.kernel = std::move(share.kernel);
  for (TraceSpan& span : share.trace) report.trace.emplace_back(std::move(span)).device += first_device;
  for (Finding& warning : share.warnings) {
    if (std::ranges::count(report.warnings, warning.message, &Finding::message) == 0)
      report.warnings.push_back(std::move(warning));
  }
}

void sum_up_time(Report& report) {
  if (report.trace.empty()) return;
  using Lane = TraceSpan::Lane;
  const std::array seconds{busy_seconds(report.trace, Lane::upload), busy_seconds(report.trace, Lane::kernel),
                           busy_seconds(report.trace, Lane::download)};
  constexpr std::array names{"upload", "kernel", "download"};
  const std::size_t busiest = std::max_element(seconds.begin(), seconds.end()) - seconds.begin();
  const double host_seconds = report.seconds - seconds[0] - seconds[1] - seconds[2];
  report.time_spent = {seconds[0], seconds[1], seconds[2],
                       host_seconds > seconds.at(busiest) ? "host" : names.at(busiest)};
}

}  // namespace clfit::exec
