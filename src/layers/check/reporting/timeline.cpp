#include "layers/check/reporting/timeline.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>

#include "device/driver/info.hpp"
#include "layers/check/state.hpp"

namespace clfit::layer {
namespace {

double microseconds(std::uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e3; }

struct Followed {
  std::string name;
  std::uint64_t queue_number = 0;
  std::uint64_t enqueued_ns = 0;
};

}  // namespace

std::uint64_t Timeline::now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void Timeline::append(const std::string& event) {
  if (!events_.append(event)) finding_log_.count(Counter::lost_trace_events);
}

void Timeline::add_call(std::string_view name, std::uint64_t start_ns, const io::TraceArguments& arguments) {
  append(io::span_event({getpid(), gettid()}, "call", name, microseconds(start_ns),
                        microseconds(now_ns() - start_ns), arguments));
}

void Timeline::follow(cl_event event, std::string name, std::uint64_t queue_number,
                      std::uint64_t enqueued_ns) {
  const auto completed = [](cl_event done, cl_int /*status*/, void* data) {
    const std::unique_ptr<Followed> command(static_cast<Followed*>(data));
    const device::Info times = device::profiling_info_of(done);
    const auto start_ns = times.get<cl_ulong>(CL_PROFILING_COMMAND_START);
    const auto end_ns = times.get<cl_ulong>(CL_PROFILING_COMMAND_END);
    // The device has a clock of its own; the moment of enqueueing is known on both.
    const cl_ulong delay_ns = start_ns - std::min(start_ns, times.get<cl_ulong>(CL_PROFILING_COMMAND_QUEUED));
    Timeline& timeline = state().timeline;
    if (end_ns >= start_ns && end_ns != 0) {
      // Queues get tracks of their own, numbered past any thread's id.
      const io::TraceTrack track{getpid(), static_cast<std::int64_t>((1U << 30U) + command->queue_number)};
      const std::lock_guard lock(state().mutex);
      timeline.append(io::track_name_event(track, fmt::format("queue {}", command->queue_number)));
      timeline.append(io::span_event(track, "device", command->name,
                                     microseconds(command->enqueued_ns + delay_ns),
                                     microseconds(end_ns - start_ns)));
    }
    --timeline.followed_count_;
  };
  // Callbacks that are on their way at exit get a moment to arrive. This handler is registered after the
  // driver's own, so it runs before them.
  [[maybe_unused]] static const int registered = std::atexit([] {
    for (int tries = 0; tries < 200 && state().timeline.followed_count_ > 0; ++tries) usleep(1000);
  });
  auto* command = new Followed{std::move(name), queue_number, enqueued_ns};
  ++followed_count_;
  if (device::call_on_completion(event, completed, command) == CL_SUCCESS) return;
  --followed_count_;
  delete command;
}

}  // namespace clfit::layer
