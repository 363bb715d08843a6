// Gives a launch's event the board's times, and tells the program of a launch that failed: through its event,
// and through the next call that waits on its queue, for a program that keeps no events.
#include "layers/board/hooks/hooks.hpp"

#include "device/driver/info.hpp"

namespace clfit::layer::board {
namespace {

constexpr cl_int failed_status = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;

std::shared_ptr<Launch> launch_of(cl_event event) {
  const std::lock_guard lock(state().mutex);
  const auto found = state().launches.find(event);
  return found != state().launches.end() ? found->second : nullptr;
}

/// These two count the failure as told.
bool take_failure(cl_command_queue queue) {
  const std::lock_guard lock(state().mutex);
  return state().failed_queues.erase(queue) != 0;
}
bool take_failure(const std::shared_ptr<Launch>& launch) {
  const std::lock_guard lock(state().mutex);
  if (!launch || !launch->has_failed()) return false;
  state().failed_queues.erase(launch->queue);
  return true;
}

/// The status of a call that has waited for `events`, and for a command on `queue` if that is given.
cl_int status_after_wait(cl_int status, cl_command_queue queue, cl_uint count, const cl_event* events) {
  if (status != CL_SUCCESS) return status;
  bool has_failed = take_failure(queue);
  for (cl_event event : std::span(events, count)) {
    const auto launch = launch_of(event);
    has_failed |= launch ? take_failure(launch)
                         : take_failure(device::info_of(event).get<cl_command_queue>(CL_EVENT_COMMAND_QUEUE));
  }
  return has_failed ? failed_status : CL_SUCCESS;
}

cl_int retain_event(cl_event event) {
  if (const auto launch = launch_of(event)) {
    const std::lock_guard lock(state().mutex);
    ++launch->references;
  }
  return next().clRetainEvent(event);
}

cl_int release_event(cl_event event) {
  if (const auto launch = launch_of(event)) {
    const std::lock_guard lock(state().mutex);
    if (--launch->references == 0) state().launches.erase(event);
  }
  return next().clReleaseEvent(event);
}

cl_int get_event_info(cl_event event, cl_event_info name, std::size_t capacity, void* value,
                      std::size_t* size) {
  const Answer answer{capacity, value, size};
  const auto launch = launch_of(event);
  if (launch && name == CL_EVENT_COMMAND_TYPE) return answer.value<cl_command_type>(launch->type);
  const cl_int status = next().clGetEventInfo(event, name, capacity, value, size);
  // The runtime is asked first, so that a launch that fails in between is not seen as complete.
  if (name == CL_EVENT_COMMAND_EXECUTION_STATUS && take_failure(launch))
    return answer.value<cl_int>(failed_status);
  return status;
}

cl_int get_profiling_info(cl_event event, cl_profiling_info name, std::size_t capacity, void* value,
                          std::size_t* size) {
  const auto launch = launch_of(event);
  const cl_int status = next().clGetEventProfilingInfo(event, name, capacity, value, size);
  if (status != CL_SUCCESS || !launch) return status;
  const std::lock_guard lock(state().mutex);
  const DispatchTimes times = launch->times.value_or(DispatchTimes{});
  const bool is_end = name == CL_PROFILING_COMMAND_END || name == CL_PROFILING_COMMAND_COMPLETE;
  return Answer{capacity, value, size}.value<cl_ulong>(is_end ? times.finish_nanoseconds
                                                              : times.start_nanoseconds);
}

struct LaunchCallback {
  std::shared_ptr<Launch> launch;
  void (*function)(cl_event, cl_int, void*);
  void* data;

  static void call(cl_event event, cl_int status, void* own) {
    const std::unique_ptr<LaunchCallback> callback(static_cast<LaunchCallback*>(own));
    std::unique_lock lock(state().mutex);
    if (callback->launch->has_failed()) status = failed_status;
    // The program may have released the event, and still ask for its times in the callback.
    state().launches[event] = callback->launch;
    ++callback->launch->references;
    lock.unlock();
    callback->function(event, status, callback->data);
    lock.lock();
    if (--callback->launch->references == 0) state().launches.erase(event);
    lock.unlock();
  }
};

cl_int set_event_callback(cl_event event, cl_int status, void (*function)(cl_event, cl_int, void*),
                          void* data) {
  const auto launch = launch_of(event);
  if (!launch || function == nullptr || status != CL_COMPLETE)
    return next().clSetEventCallback(event, status, function, data);
  return next().clSetEventCallback(event, status, LaunchCallback::call,
                                   new LaunchCallback{launch, function, data});
}

cl_int wait_for_events(cl_uint count, const cl_event* events) {
  return status_after_wait(next().clWaitForEvents(count, events), nullptr, count, events);
}

cl_int finish_queue(cl_command_queue queue) {
  return status_after_wait(next().clFinish(queue), queue, 0, nullptr);
}

cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, std::size_t offset,
                   std::size_t bytes, void* host, cl_uint count, const cl_event* events, cl_event* event) {
  const cl_int status =
      next().clEnqueueReadBuffer(queue, buffer, blocks, offset, bytes, host, count, events, event);
  return blocks != CL_FALSE ? status_after_wait(status, queue, count, events) : status;
}

cl_int read_rectangle(cl_command_queue queue, cl_mem buffer, cl_bool blocks, const std::size_t* origin,
                      const std::size_t* host_origin, const std::size_t* region, std::size_t row_pitch,
                      std::size_t slice_pitch, std::size_t host_row_pitch, std::size_t host_slice_pitch,
                      void* host, cl_uint count, const cl_event* events, cl_event* event) {
  const cl_int status = next().clEnqueueReadBufferRect(queue, buffer, blocks, origin, host_origin, region,
                                                       row_pitch, slice_pitch, host_row_pitch,
                                                       host_slice_pitch, host, count, events, event);
  return blocks != CL_FALSE ? status_after_wait(status, queue, count, events) : status;
}

void* map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                 std::size_t offset, std::size_t bytes, cl_uint count, const cl_event* events,
                 cl_event* event) {
  void* const host = created_by(next().clEnqueueMapBuffer, queue, buffer, blocks, flags, offset, bytes, count,
                                events, event);
  if (blocks == CL_FALSE || status_after_wait(CL_SUCCESS, queue, count, events) == CL_SUCCESS) return host;
  device::enqueue_unmap(queue, buffer, host);
  throw Refusal{failed_status};
}

}  // namespace

void install_event_hooks(cl_icd_dispatch& table) {
  CLFIT_BOARD_HOOK(clRetainEvent, retain_event);
  CLFIT_BOARD_HOOK(clReleaseEvent, release_event);
  CLFIT_BOARD_HOOK(clGetEventInfo, get_event_info);
  CLFIT_BOARD_HOOK(clGetEventProfilingInfo, get_profiling_info);
  CLFIT_BOARD_HOOK(clSetEventCallback, set_event_callback);
  CLFIT_BOARD_HOOK(clWaitForEvents, wait_for_events);
  CLFIT_BOARD_HOOK(clFinish, finish_queue);
  CLFIT_BOARD_HOOK(clEnqueueReadBuffer, read_buffer);
  CLFIT_BOARD_HOOK(clEnqueueReadBufferRect, read_rectangle);
  CLFIT_BOARD_HOOK(clEnqueueMapBuffer, map_buffer);
}

}  // namespace clfit::layer::board
