#include "device/opencl.hpp"

namespace clfit::device {

cl_int outcome_of(const EventHandle& event) {
  check_may_wait();
  const cl_int waited = wait_for(event());
  cl_int status = CL_COMPLETE;
  const cl_int queried = info_of(event()).read(CL_EVENT_COMMAND_EXECUTION_STATUS, status);
  if (status < 0) return status;
  return waited != CL_SUCCESS ? waited : queried;
}

CommandTimes times_of(const EventHandle& event) {
  CommandTimes times;
  const Info info = profiling_info_of(event());
  const bool has_times = info.read(CL_PROFILING_COMMAND_START, times.start_nanoseconds) == CL_SUCCESS &&
                         info.read(CL_PROFILING_COMMAND_END, times.end_nanoseconds) == CL_SUCCESS;
  return has_times ? times : CommandTimes{};
}

}  // namespace clfit::device
