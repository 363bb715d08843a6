#include "exec/stream/execution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <thread>
#include <utility>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "device/runtime_use.hpp"
#include "exec/stream/launcher.hpp"
#include "io/file/process_state.hpp"

namespace clfit::exec {
namespace {

/// One step uploads while one computes and one downloads, as far as the budget allows.
constexpr std::size_t most_plain_steps = 3;
/// Idle buffers spare the next run its allocations; more than this is not worth holding between runs.
constexpr std::uint64_t most_idle_bytes = 256_MiB;

std::size_t staged_steps_that_fit(const plan::Plan& plan, const plan::Budget& budget) {
  std::size_t steps = plan::most_streaming_steps;
  while (steps > most_plain_steps && plan.needed_bytes(steps) > budget.free_bytes()) --steps;
  return steps;
}

/// A command whose status cannot be read counts as complete, so that the caller goes on to wait for it and
/// gets the error.
cl_int status_of(const Command& command) {
  return device::info_of(command.event()).get<cl_int>(CL_EVENT_COMMAND_EXECUTION_STATUS, CL_COMPLETE);
}

/// These buffers are never released, because a hung driver may still write to them.
using LeakedBuffers = std::vector<std::vector<HostBuffer>>;

}  // namespace

Execution::Execution(detail::DeviceState& state, const PlannedJob& planned, SliceSource& source, bool traces)
    : state_(state),
      queues_(state.queues_for(traces)),
      traces_(traces),
      planned_(planned),
      source_(source),
      mover_(state, planned, source, traces),
      // A launch that allocates for itself needs the memory that further steps would hold.
      most_steps_(planned.moves_own_windows() ? 1
                  : mover_.stages()           ? staged_steps_that_fit(planned.plan, state.budget)
                                              : most_plain_steps),
      last_buffers_(planned.bindings.size()) {
  // The windows that other jobs left on the device are freed, as far as this job needs their memory.
  state_.forget_stale_contents();
  const std::uint64_t free_bytes = state_.budget.free_bytes();
  std::set<memory::ContentId> wanted;
  for (const Binding& binding : planned_.bindings) {
    if (binding.content != 0) wanted.insert(binding.content);
  }
  state_.memory.trim_kept(free_bytes - std::min(free_bytes, planned_.plan.needed_bytes(2)), wanted);
  state_.memory.reset_peak();
}

Execution::~Execution() {
  if (!has_failed_ || device::is_forked_child()) return;
  // Commands may still touch host memory, and kept windows may not have arrived.
  if (!wait_for_commands()) {
    for (StepInFlight& step : in_flight_)
      io::Locked<LeakedBuffers>()->push_back(std::move(step.host_buffers));
  }
  for (const Binding& binding : planned_.bindings) state_.memory.forget(binding.content);
}

bool Execution::wait_for_commands() {
  for (const StepInFlight& step : in_flight_) {
    for (const Command& command : step.commands) {
      if (command.staged) command.staged->wait();
    }
  }
  bool have_ended = true;
  for (const device::QueueHandle* queue :
       {&queues_.upload_queue, &queues_.kernel_queue, &queues_.download_queue}) {
    // A failure may be an earlier command's, which is reported only once.
    if (device::finish((*queue)()) == CL_SUCCESS) continue;
    have_ended = device::finish((*queue)()) == CL_SUCCESS && have_ended;
  }
  return have_ended;
}

void Execution::run() {
  // Earlier launches on this queue may still be producing the job's inputs.
  device::check(device::finish(state_.device.kernel_queue()), "finish the queue's earlier commands");
  state_.unread_checks.throw_faults(state_.device.kernel_queue);
  for (;;) {
    if (is_full()) retire_oldest();
    const std::optional<SliceBatch> batch = source_.next(in_flight_.empty());
    if (!batch && in_flight_.empty()) break;
    if (!batch) {
      if (mover_.stages()) advance(0);
      retire_oldest();
      continue;
    }
    for (std::size_t slice = batch->slices.begin; slice < batch->slices.end; ++slice) {
      const Interval steps = planned_.plan.slices()[slice].steps;
      for (std::size_t step = steps.begin; step < steps.end; ++step) enqueue(*batch, slice, step);
    }
  }
  for (memory::SharedBuffer& buffer : last_buffers_) state_.memory.recycle(std::move(buffer));
  run_state_.reset();
  state_.memory.trim_idle(most_idle_bytes);
  has_failed_ = false;
}

Report Execution::salvage(std::vector<Output>& outputs) {
  wait_for_commands();
  const auto is_complete = [](const StepInFlight& step) {
    return step.has_all_commands && std::ranges::all_of(step.commands, [](const Command& command) {
             return command.outcome() == CL_SUCCESS;
           });
  };
  while (!in_flight_.empty() && is_complete(in_flight_.front())) retire_oldest();
  std::ranges::move(outputs_, std::back_inserter(outputs));
  figures_.peak_device_bytes = state_.memory.peak_bytes();
  return std::move(figures_);
}

std::vector<memory::SharedBuffer> Execution::inherit(std::size_t step_index, bool starts_batch) {
  std::vector<memory::SharedBuffer> buffers(last_buffers_.size());
  for (std::size_t array = 0; array < buffers.size() && last_step_; ++array) {
    const bool has_left = starts_batch && plan::is_downloaded(planned_.plan.arrays()[array].access);
    if (!has_left && planned_.plan.windows(*last_step_)[array] == planned_.plan.windows(step_index)[array]) {
      buffers[array] = std::move(last_buffers_[array]);
    } else {
      state_.memory.recycle(std::move(last_buffers_[array]));
    }
  }
  return buffers;
}

void Execution::enqueue(const SliceBatch& batch, std::size_t slice, std::size_t step_index) {
  const std::vector<plan::Slice>& slices = planned_.plan.slices();
  std::vector<memory::SharedBuffer> inherited =
      inherit(step_index, step_index == slices[batch.slices.begin].steps.begin);
  if (is_full()) retire_oldest();
  StepInFlight& step = in_flight_.emplace_back(StepInFlight{batch, slice, step_index, std::move(inherited)});
  step.ends_batch = step_index + 1 == slices[batch.slices.end - 1].steps.end;
  step.host_buffers.resize(step.buffers.size() + 1);
  const auto previous = [&] { return in_flight_.size() > 1 ? &in_flight_[in_flight_.size() - 2] : nullptr; };

  for (std::size_t array = 0; array < step.buffers.size(); ++array) {
    if (planned_.plan.windows(step_index)[array].device_bytes == 0 ||
        planned_.bindings[array].is_moved_by_launch)
      continue;
    while (!step.buffers[array] && !mover_.upload_window(step, array, previous())) free_some_memory();
  }
  last_step_ = step_index;
  last_buffers_ = step.buffers;
  if (!step.commands.empty()) device::check(device::flush(queues_.upload_queue()), "start the uploads");

  if (!mover_.stages()) launch(step);
  // Some runtimes block in a download to pageable memory, so it waits until the device has more to do.
  // Launching waits for staged uploads, so half of the steps stay behind it, to keep the bus busy.
  advance(most_steps_ / 2);
}

void Execution::advance(std::size_t waiting_steps) {
  for (std::size_t index = 0; index + waiting_steps < in_flight_.size(); ++index) {
    StepInFlight& step = in_flight_[index];
    launch(step);
    // Buffered windows need host memory of their own, so the job's last steps do not all download at once.
    if (step.batch.buffering == Buffering::none || index < most_steps_ - most_steps_ / 2)
      start_downloads(step);
  }
}

void Execution::mark_not_retryable(const StepInFlight& step) {
  first_retryable_step_ = std::max(first_retryable_step_, step.step + 1);
  has_unretryable_batch_ = true;
}

void Execution::launch(StepInFlight& step) {
  if (std::exchange(step.launched, true)) return;
  for (const Command& command : step.commands) {
    if (command.staged) check_outcome(command, step);
  }
  std::vector<cl_mem> handles(step.buffers.size());
  for (std::size_t array = 0; array < handles.size(); ++array) {
    const plan::Access access = planned_.plan.arrays()[array].access;
    handles[array] = step.buffers[array] ? step.buffers[array]->handle() : planned_.bindings[array].resident;
    if (planned_.bindings[array].resident != nullptr && plan::is_downloaded(access) &&
        access != plan::Access::overwrite)
      mark_not_retryable(step);
  }
  const auto wait = [this, &step] {
    device::check(device::flush(queues_.kernel_queue()), "start the kernels");
    finish_commands(step, true);
  };
  Launcher launcher(queues_, step.commands,
                    {&source_, step.batch, step.slice, step.ends_batch, &run_state_, &outputs_,
                     &figures_.slices, wait, [this, &step] { mark_not_retryable(step); }});
  const bool is_watched = state_.options.timeout_seconds > 0;
  if (is_watched) source_.note_launching(oldest_computing(step).batch.piece);
  planned_.launch_step(step.step, handles, launcher);
  step.check = std::move(launcher.check());
  mover_.hand_on_halos(step);
  device::check(device::flush(queues_.kernel_queue()), "start the kernels");
  if (is_watched) source_.note_launching(std::nullopt);
}

const StepInFlight& Execution::oldest_computing(const StepInFlight& next) const {
  const auto is_computing = [](const Command& command) {
    return command.lane == TraceSpan::Lane::kernel && status_of(command) > CL_COMPLETE;
  };
  for (const StepInFlight& step : in_flight_) {
    if (std::ranges::any_of(step.commands, is_computing)) return step;
  }
  return next;
}

void Execution::start_downloads(StepInFlight& step) {
  for (std::size_t array = 0; array < step.buffers.size() && step.batch.buffering == Buffering::none;
       ++array) {
    const bool is_final =
        planned_.plan.arrays()[array].access == plan::Access::update || planned_.bindings[array].consume;
    if (is_final && mover_.is_downloaded_after(step, array)) mark_not_retryable(step);
  }
  mover_.start_downloads(step);
}

void Execution::free_some_memory() {
  if (in_flight_.size() > 1) {
    retire_oldest();
  } else if (!state_.memory.trim_kept(0)) {
    fail(FindingId::internal_error, "a step of the plan does not fit the budget that it was planned for.",
         "");
  }
}

void Execution::check_outcome(const Command& command, const StepInFlight& step) const {
  const cl_int status = command.outcome();
  if (status == CL_SUCCESS) return;
  if (command.lane == TraceSpan::Lane::kernel) check_board(command, step.slice);
  constexpr std::array verbs{"upload", "run kernel", "download"};
  device::fail_call(status, fmt::format("{} \"{}\" in slice {} of {} on {}",
                                        verbs.at(static_cast<std::size_t>(command.lane)), command.name,
                                        step.slice, planned_.plan.slices().size(), state_.device.info.name));
}

void Execution::wait_out_compiling(const Command& awaited) {
  using namespace std::chrono_literals;
  const bool compiles_at_launch = queues_.info.type == DeviceType::cpu && queues_.quirks.compiles_at_launch;
  if (state_.options.timeout_seconds == 0 || awaited.staged || !compiles_at_launch) return;
  bool was_compiling = false;
  for (auto pause = 20us; status_of(awaited) > CL_COMPLETE; pause = std::min(2 * pause, 2000us)) {
    bool is_compiling = false;
    bool have_started = true;
    for (const StepInFlight& step : in_flight_) {
      for (const Command& command : step.commands) {
        const cl_int status = command.lane == TraceSpan::Lane::kernel ? status_of(command) : CL_COMPLETE;
        is_compiling = is_compiling || status == CL_SUBMITTED;
        have_started = have_started && status <= CL_RUNNING;
      }
    }
    if (have_started) break;
    if (std::exchange(was_compiling, is_compiling) != is_compiling) source_.note_compiling(is_compiling);
    std::this_thread::sleep_for(pause);
  }
  if (was_compiling) source_.note_compiling(false);
}

void Execution::finish_commands(StepInFlight& step, bool keeps_last_kernel) {
  for (const Command& command : step.commands) {
    wait_out_compiling(command);
    check_outcome(command, step);
  }
  std::vector<Command> ended = std::exchange(step.commands, {});
  const auto last_kernel = std::find_if(ended.rbegin(), ended.rend(), [](const Command& command) {
    return command.lane == TraceSpan::Lane::kernel;
  });
  if (keeps_last_kernel && last_kernel != ended.rend()) {
    step.commands.push_back(std::move(*last_kernel));
    ended.erase(std::next(last_kernel).base());
  }
  for (const Command& command : ended) {
    const double seconds = record(command, step.slice);
    if (command.lane != TraceSpan::Lane::kernel) continue;
    check_board(command, step.slice);
    step.longest_launch_seconds = std::max(step.longest_launch_seconds, seconds);
  }
}

void Execution::retire_oldest() {
  StepInFlight& step = in_flight_.front();
  launch(step);
  start_downloads(step);
  // From here on a failure leaves the step half delivered, so salvage() must not take it up.
  step.has_all_commands = false;
  finish_commands(step, false);
  for (const device::Mapping& mapping : step.mappings) device::unmap(queues_.download_queue, mapping);
  if (std::optional<Finding> fault =
          step.check ? step.check->find_fault(step.host_buffers.back()) : std::nullopt) {
    // The kernel is at fault, so another device would do no better.
    mark_not_retryable(step);
    throw Error(std::move(*fault), Error::Stage::running);
  }
  is_releasing_ = step.ends_batch && step.batch.buffering == Buffering::updates_only;
  mover_.deliver(step, outputs_);
  for (memory::SharedBuffer& buffer : step.buffers) state_.memory.recycle(std::move(buffer));
  const SliceBatch batch = step.batch;
  const std::size_t slice = step.slice;
  const bool ends_slice = step.step + 1 == planned_.plan.slices()[slice].steps.end;
  const bool ends_batch = step.ends_batch;
  const double longest_launch_seconds = step.longest_launch_seconds;
  in_flight_.pop_front();

  if (ends_slice) open_slice_ = slice + 1;
  source_.note_step(slice, ends_slice, longest_launch_seconds);
  if (!ends_batch) return;
  has_unretryable_batch_ = has_unretryable_batch_ && !in_flight_.empty() && in_flight_.front().launched;
  figures_.slices += batch.slices.size();
  figures_.peak_device_bytes = state_.memory.peak_bytes();
  source_.finish(batch, std::exchange(outputs_, {}), std::exchange(figures_, {}));
  is_releasing_ = false;
}

void Execution::check_board(const Command& launch, std::size_t slice) const {
  const std::uint32_t fault = state_.device.board_fault(launch.event);
  if (fault == 0) return;
  fail(FindingId::accel_launch_failed,
       fmt::format("the board's scheduler reports fault {} for kernel \"{}\" in slice {} of {}: {}.", fault,
                   launch.name, slice, planned_.plan.slices().size(), device::board_fault_cause(fault)),
       "the board's error log has the cause; clfit accel decode prints it from a copy of the board's "
       "memory.");
}

double Execution::record(const Command& command, std::size_t slice) {
  (command.lane == TraceSpan::Lane::upload ? figures_.uploaded_bytes : figures_.downloaded_bytes) +=
      command.moved_bytes;
  const EngineOptions& options = state_.options;
  const bool is_timed =
      traces_ || (options.max_launch_seconds > 0 && command.lane == TraceSpan::Lane::kernel);
  const device::CommandTimes times = is_timed ? command.times() : device::CommandTimes{};
  if (times.end_nanoseconds == 0) return 0;
  if (!first_nanoseconds_) first_nanoseconds_ = times.start_nanoseconds;
  const auto seconds_at = [&](cl_ulong nanoseconds) {
    return static_cast<double>(static_cast<std::int64_t>(nanoseconds - *first_nanoseconds_)) * 1e-9;
  };
  const double start_seconds = seconds_at(times.start_nanoseconds);
  const double end_seconds = seconds_at(times.end_nanoseconds);
  if (traces_) {
    figures_.trace.push_back(
        {command.lane, std::string(command.name), slice, command.moved_bytes, start_seconds, end_seconds});
  }
  return end_seconds - start_seconds;
}

device::EventHandle enqueue_kernel(const device::Device& device, const device::KernelHandle& kernel,
                                   std::string_view name, const Grid& grid, device::WaitList after) {
  device.keep_order();
  const bool has_offset = grid.offset != std::array<std::size_t, 3>{};
  device::EventHandle event;
  const cl_int status = device::enqueue_range(
      device.kernel_queue(), kernel(), grid.dimensions, has_offset ? grid.offset.data() : nullptr,
      grid.global.data(), grid.local[0] > 0 ? grid.local.data() : nullptr, after, &event());
  if (status != CL_SUCCESS) {
    const auto sides = [&](const auto& sizes) {
      return fmt::join(sizes.begin(), sizes.begin() + grid.dimensions, " x ");
    };
    device::fail_call(status, fmt::format("launch kernel \"{}\" on {} work-items in groups of {}", name,
                                          sides(grid.global), sides(grid.local)));
  }
  return event;
}

void Launcher::launch(const device::KernelHandle& kernel, std::string_view name, const Grid& grid) {
  // The upload queue runs in order, so its last command stands for all; later kernels follow the first.
  device::WaitList after;
  const auto last = std::find_if(commands_.rbegin(), commands_.rend(),
                                 [](const Command& command) { return !command.staged; });
  if (last != commands_.rend() && last->lane == TraceSpan::Lane::upload) after.events = {&last->event(), 1};
  device::EventHandle event = enqueue_kernel(device_, kernel, name, grid, after);
  commands_.push_back({std::move(event), TraceSpan::Lane::kernel, name});
}

}  // namespace clfit::exec
