#include "device/opencl.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/status_name.hpp"

namespace clfit::device {

void fail_call(cl_int status, std::string_view action, bool means_no_memory) {
  const std::string message = fmt::format("could not {}: {}.", action, describe_status(status));
  if (means_no_memory || status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY) {
    fail(FindingId::device_out_of_memory, message,
         "something else may hold the device's memory; give a smaller --memory.");
  }
  fail(FindingId::device_failure, message, fmt::format("clfit explain {} lists the causes.", status));
}

cl_int outcome_of(const cl::Event& event) {
  check_may_wait();
  const cl_int waited = clWaitForEvents(1, &event());
  cl_int status = CL_COMPLETE;
  const cl_int queried =
      clGetEventInfo(event(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  if (status < 0) return status;
  return waited != CL_SUCCESS ? waited : queried;
}

CommandTimes times_of(const cl::Event& event) {
  CommandTimes times;
  const auto ask = [&](cl_profiling_info moment, cl_ulong& nanoseconds) {
    return clGetEventProfilingInfo(event(), moment, sizeof nanoseconds, &nanoseconds, nullptr) == CL_SUCCESS;
  };
  return ask(CL_PROFILING_COMMAND_START, times.start_nanoseconds) &&
                 ask(CL_PROFILING_COMMAND_END, times.end_nanoseconds)
             ? times
             : CommandTimes{};
}

}  // namespace clfit::device
