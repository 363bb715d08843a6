// The OpenCL calls that other modules make. Those that return a status do not throw, since their callers word
// the failure themselves, or run where nothing may be thrown.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "device/driver/handles.hpp"

namespace clfit::device {

/// Throws "device-failure", or "device-out-of-memory" if the status or `means_no_memory` says so.
[[noreturn]] void fail_call(cl_int status, std::string_view action, bool means_no_memory = false);

/// Fails the job unless `status` is success. `action` completes "could not ...".
inline void check(cl_int status, std::string_view action) {
  if (status != CL_SUCCESS) fail_call(status, action);
}

/// Calls a function whose last parameter receives its status, and checks that.
template <class Result, class Function, class... Arguments>
Result call_checked(std::string_view action, Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Result result(function(arguments..., &status));
  check(status, action);
  return result;
}

/// Events in the form that an enqueue takes them.
struct WaitList {
  std::span<const cl_event> events;

  [[nodiscard]] cl_uint size() const { return static_cast<cl_uint>(events.size()); }
  [[nodiscard]] const cl_event* data() const { return events.empty() ? nullptr : events.data(); }
};

inline cl_int flush(cl_command_queue queue) { return driver.clFlush(queue); }
inline cl_int finish(cl_command_queue queue) { return driver.clFinish(queue); }
/// Returns the status of the wait. outcome_of() returns that of the command.
inline cl_int wait_for(cl_event event) { return driver.clWaitForEvents(1, &event); }
inline cl_int call_on_completion(cl_event event, void (*callback)(cl_event, cl_int, void*), void* data) {
  return driver.clSetEventCallback(event, CL_COMPLETE, callback, data);
}

inline BufferHandle make_buffer(cl_context context, cl_mem_flags flags, std::size_t size_bytes, void* host,
                                cl_int* status) {
  return BufferHandle(driver.clCreateBuffer(context, flags, size_bytes, host, status));
}

/// These two block, unless they are given a place for the command's event.
inline cl_int write_buffer(cl_command_queue queue, cl_mem buffer, std::size_t offset_bytes,
                           std::size_t size_bytes, const void* host, cl_event* event = nullptr) {
  return driver.clEnqueueWriteBuffer(queue, buffer, event == nullptr ? CL_TRUE : CL_FALSE, offset_bytes,
                                     size_bytes, host, 0, nullptr, event);
}
inline cl_int read_buffer(cl_command_queue queue, cl_mem buffer, std::size_t offset_bytes,
                          std::size_t size_bytes, void* host, cl_event* event = nullptr) {
  return driver.clEnqueueReadBuffer(queue, buffer, event == nullptr ? CL_TRUE : CL_FALSE, offset_bytes,
                                    size_bytes, host, 0, nullptr, event);
}

/// Maps the start of a buffer, and blocks until the host may use it.
inline void* map_buffer(cl_command_queue queue, cl_mem buffer, cl_map_flags flags, std::size_t size_bytes,
                        cl_int* status) {
  return driver.clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, 0, size_bytes, 0, nullptr, nullptr, status);
}
inline cl_int enqueue_unmap(cl_command_queue queue, cl_mem buffer, void* host, cl_event* event = nullptr) {
  return driver.clEnqueueUnmapMemObject(queue, buffer, host, 0, nullptr, event);
}

inline cl_int set_argument(cl_kernel kernel, cl_uint index, std::size_t size_bytes, const void* value) {
  return driver.clSetKernelArg(kernel, index, size_bytes, value);
}
inline cl_int enqueue_range(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                            const std::size_t* offset, const std::size_t* global, const std::size_t* local,
                            WaitList after, cl_event* event) {
  return driver.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, after.size(),
                                       after.data(), event);
}

/// The queue runs its commands in order. With `profiling`, their events carry times.
QueueHandle make_queue(cl_context context, cl_device_id device, bool profiling);

ProgramHandle make_program(cl_context context, std::string_view source, cl_int* status);
inline cl_int build_program(cl_program program, cl_device_id device, const char* options) {
  return driver.clBuildProgram(program, 1, &device, options, nullptr, nullptr);
}
KernelHandle make_kernel(const ProgramHandle& program, const std::string& name);

/// Returns the words that the kernel wrote, and throws if a call fails. `wait` waits for the kernel's event,
/// and returns its status.
std::vector<std::uint64_t> run_probe(cl_context context, cl_command_queue queue, const KernelHandle& kernel,
                                     std::size_t word_count, cl_int (*wait)(const EventHandle&));

}  // namespace clfit::device
