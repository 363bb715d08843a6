#include "device/device.hpp"

#include "base/error.hpp"
#include "device/discovery.hpp"

namespace clfit::device {
namespace {

template <class Value>
Value queue_info(cl_command_queue queue, cl_uint name) {
  return info_of<Value>(clGetCommandQueueInfo, queue, name, "query the caller's command queue");
}

}  // namespace

Device::Device(cl_device_id device_id, bool profiling) : id(device_id), info(describe_device(id)) {
  auto* const platform = info_of<cl_platform_id>(clGetDeviceInfo, id, CL_DEVICE_PLATFORM, "query a device");
  const std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM,
                                                        reinterpret_cast<cl_context_properties>(platform), 0};
  cl_int status = CL_SUCCESS;
  context = cl::Context(clCreateContext(properties.data(), 1, &id, nullptr, nullptr, &status));
  check(status, "open " + info.name);
  kernel_queue = make_queue(profiling || is_almaif());
  upload_queue = make_queue(profiling);
  download_queue = make_queue(profiling);
}

Device::Device(cl_command_queue queue, bool profiling)
    : id(queue_info<cl_device_id>(queue, CL_QUEUE_DEVICE)),
      info(describe_device(id)),
      context(queue_info<cl_context>(queue, CL_QUEUE_CONTEXT), true),
      kernel_queue(queue, true),
      upload_queue(make_queue(profiling)),
      download_queue(make_queue(profiling)) {
  const auto properties = queue_info<cl_command_queue_properties>(queue, CL_QUEUE_PROPERTIES);
  out_of_order = (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0;
  if (profiling && (properties & CL_QUEUE_PROFILING_ENABLE) == 0) {
    refuse(FindingId::usage,
           "a trace or a limit on launches was asked for, but the caller's queue does not record times.",
           "create the queue with CL_QUEUE_PROFILING_ENABLE.");
  }
}

Device Device::with_profiling() const {
  Device timed = *this;
  for (cl::CommandQueue* queue : {&timed.kernel_queue, &timed.upload_queue, &timed.download_queue})
    *queue = make_queue(true);
  timed.out_of_order = false;
  return timed;
}

cl::CommandQueue Device::make_queue(bool profiling) const {
  cl_int status = CL_SUCCESS;
  cl::CommandQueue queue(
      clCreateCommandQueue(context(), id, profiling ? CL_QUEUE_PROFILING_ENABLE : 0, &status));
  check(status, "create a command queue");
  return queue;
}

void Device::keep_order() const {
  if (out_of_order)
    check(clEnqueueBarrierWithWaitList(kernel_queue(), 0, nullptr, nullptr), "enqueue a barrier");
}

double Device::guess_peak() const {
  cl_uint megahertz = 0;
  clGetDeviceInfo(id, CL_DEVICE_MAX_CLOCK_FREQUENCY, sizeof megahertz, &megahertz, nullptr);
  const bool is_card = info.type == DeviceType::gpu && !info.limits.shares_host_memory;
  return 1e6 * megahertz * static_cast<double>(info.limits.compute_units) * (is_card ? 64 : 8);
}

std::uint32_t Device::board_fault(const cl::Event& launch) const {
  constexpr cl_ulong failed_time_mark = 0xFA11ED00;  // As in firmware/error_log.hpp.
  cl_ulong finish = 0;
  // On a caller's queue that records no times, this leaves the zero.
  if (is_almaif())
    clGetEventProfilingInfo(launch(), CL_PROFILING_COMMAND_END, sizeof finish, &finish, nullptr);
  return finish >> 32U == failed_time_mark ? static_cast<std::uint32_t>(finish) : 0;
}

}  // namespace clfit::device
