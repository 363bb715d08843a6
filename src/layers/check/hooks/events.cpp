// Events, markers and barriers: how commands get ordered, and how the host learns that they are done.
#include <functional>
#include <tuple>

#include "base/opencl_names.hpp"
#include "layers/check/hooks/hooks.hpp"
#include "layers/check/tracking/command.hpp"

namespace clfit::layer {
namespace {

void on_flush(Call& /*call*/, const Known<QueueRecord>& queue) {
  if (queue) queue->order.flush();
}

/// Returns null for a user event.
QueueRecord* queue_of(const EventRecord& event) { return static_cast<QueueRecord*>(event.parent.get()); }

void on_finish(Call& call, const Known<QueueRecord>& queue) {
  if (!queue) return;
  const Clock enqueued = queue->order.all();
  queue->order.flush();
  check_flushed(call, enqueued, *queue);
  if (call.forward()) state().finish(enqueued);
}

void on_wait_for_events(Call& call, cl_uint count, const cl_event* handles) {
  if (count == 0 || handles == nullptr) return;
  const auto events = checked_events(call, count, handles);
  for (const auto& event : events) {
    check_same_context(call, *event, *events[0]);
    if (QueueRecord* queue = queue_of(*event)) queue->order.flush();
  }
  for (const auto& event : events) {
    if (const QueueRecord* queue = queue_of(*event)) check_flushed(call, event->clock, *queue);
  }
  if (!call.forward() && call.status() != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) return;
  for (const auto& event : events) state().finish(event->clock);
}

void on_get_event_info(Call& call, cl_event handle, cl_event_info name, std::size_t /*size*/, void* value) {
  if (!call.forward() || name != CL_EVENT_COMMAND_EXECUTION_STATUS || value == nullptr) return;
  const cl_int status = *static_cast<cl_int*>(value);
  const auto event = find_record<EventRecord>(handle);
  if (!event || status > CL_COMPLETE) return;
  if (const QueueRecord* queue = queue_of(*event)) check_flushed(call, event->clock, *queue);
  state().finish(event->clock);
  if (status == CL_COMPLETE || event->is_user_event) return;
  call.report(
      FindingId::call_failed, Severity::error,
      fmt::format("a command ended with {}.", describe_status(status)),
      "look for an event in its wait list that failed, or for an access out of bounds in its kernel.");
}

void on_get_profiling_info(Call& call, const Known<EventRecord>& event, cl_profiling_info name) {
  if (!event) return;
  if (const QueueRecord* queue = queue_of(*event); queue != nullptr && queue->hides_profiling)
    return call.answer(CL_PROFILING_INFO_NOT_AVAILABLE);
  if (call.forward() && name >= CL_PROFILING_COMMAND_END) state().finish(event->clock);
}

/// Forwards a call that sets a callback, such that `learn` runs before it, under the layer's lock. The last
/// parameter of a callback is its data.
template <class Handle, class... Rest>
void precede_callback(Call& call, void (*&callback)(Handle, Rest...), void*& data,
                      std::function<void()> learn) {
  struct Wrapped {
    std::function<void()> learn;
    void (*callback)(Handle, Rest...);
    void* data;
  };
  if (callback == nullptr) return;
  auto* const wrapped = new Wrapped{std::move(learn), callback, data};
  data = wrapped;
  callback = [](Handle handle, Rest... rest) {
    void*& own = std::get<sizeof...(Rest) - 1>(std::tie(rest...));
    const std::unique_ptr<Wrapped> original(static_cast<Wrapped*>(own));
    {
      const std::lock_guard lock(state().mutex);
      std::exchange(original->learn, nullptr)();
    }
    own = original->data;
    original->callback(handle, rest...);
  };
  if (!call.forward()) delete wrapped;
}

void on_set_event_callback(Call& call, const Known<EventRecord>& event, cl_int trigger,
                           void (*&callback)(cl_event, cl_int, void*), void*& data) {
  if (!event || trigger != CL_COMPLETE) return;
  precede_callback(call, callback, data, [clock = event->clock] { state().finish(clock); });
}

/// A buffer ends only after the commands that use it.
void on_set_memory_callback(Call& call, const Known<MemoryRecord>& memory, void (*&callback)(cl_mem, void*),
                            void*& data) {
  if (!memory) return;
  precede_callback(call, callback, data, [storage = memory->storage, bytes = memory->bytes] {
    Clock ended;
    for (const PendingAccess& access : storage->accesses) {
      if (access.accessed.hull.overlaps(bytes)) ended.add(access.stamp);
    }
    state().finish(ended);
  });
}

/// A context ends after all of its commands.
void on_set_context_callback(Call& call, cl_context /*context*/, void (*&callback)(cl_context, void*),
                             void*& data) {
  precede_callback(call, callback, data, [] { state().host_memory.withdraw({0, unlimited}); });
}

void on_create_user_event(Call& call, cl_context context) {
  if (!call.forward()) return;
  const auto event = call.track<EventRecord>(find_record<ContextRecord>(context));
  event->is_user_event = true;
  event->clock.add(Stamp{std::make_shared<Lane>(Lane{.tip = 1, .is_user_event = true}), 1});
}

void on_set_user_event(Call& call, const Known<EventRecord>& event, cl_int status) {
  if (!event) return;
  if (!event->is_user_event) {
    return call.violation(FindingId::invalid_handle, CL_INVALID_EVENT, "the event belongs to a command.",
                          "set only events from clCreateUserEvent.");
  }
  if (status > CL_COMPLETE || event->is_set) {
    return call.violation(
        FindingId::invalid_value, event->is_set ? CL_INVALID_OPERATION : CL_INVALID_VALUE,
        fmt::format("a user event is set to {}{}.", status, event->is_set ? ", but it was set before" : ""),
        "set it once, to CL_COMPLETE or to a negative number.");
  }
  event->is_set = true;
  state().finish(event->clock);
  std::erase_if(state().possible_races, [&](const PossibleRace& race) {
    if (race.later.waits_for_user_event()) return race.earlier.is_finished();
    if (!race.earlier.is_finished() && status == CL_COMPLETE) state().reporter.report(race.report);
    return true;
  });
}

void on_marker(Call& call) { EnqueuedCommand(call, Fence::after_all).submit(); }
void on_barrier(Call& call) { EnqueuedCommand(call, Fence::full).submit(); }
void on_marker_with_list(Call& call, cl_command_queue /*queue*/, cl_uint count) {
  EnqueuedCommand(call, count == 0 ? Fence::after_all : Fence::none).submit();
}
void on_barrier_with_list(Call& call, cl_command_queue /*queue*/, cl_uint count) {
  EnqueuedCommand(call, count == 0 ? Fence::full : Fence::before_all).submit();
}

}  // namespace

void install_event_hooks(cl_icd_dispatch& table) {
  CLFIT_HOOK(clFlush, on_flush);
  CLFIT_HOOK(clFinish, on_finish);
  CLFIT_HOOK(clWaitForEvents, on_wait_for_events);
  CLFIT_HOOK(clGetEventInfo, on_get_event_info);
  CLFIT_HOOK(clGetEventProfilingInfo, on_get_profiling_info);
  CLFIT_HOOK(clSetEventCallback, on_set_event_callback);
  CLFIT_HOOK(clSetMemObjectDestructorCallback, on_set_memory_callback);
  CLFIT_HOOK(clSetContextDestructorCallback, on_set_context_callback);
  CLFIT_HOOK(clCreateUserEvent, on_create_user_event);
  CLFIT_HOOK(clSetUserEventStatus, on_set_user_event);
  CLFIT_HOOK(clEnqueueMarker, on_marker);
  CLFIT_HOOK(clEnqueueBarrier, on_barrier);
  CLFIT_HOOK(clEnqueueMarkerWithWaitList, on_marker_with_list);
  CLFIT_HOOK(clEnqueueBarrierWithWaitList, on_barrier_with_list);
  CLFIT_HOOK(clEnqueueWaitForEvents, on_barrier_with_list);
}

}  // namespace clfit::layer
