// A library for LD_PRELOAD under which every launch succeeds and no kernel runs.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel /*kernel*/, cl_uint /*work_dim*/,
                              const size_t* /*global_work_offset*/, const size_t* /*global_work_size*/,
                              const size_t* /*local_work_size*/, cl_uint num_events_in_wait_list,
                              const cl_event* event_wait_list, cl_event* event) {
  return clEnqueueMarkerWithWaitList(command_queue, num_events_in_wait_list, event_wait_list, event);
}
