#include "device/device.hpp"

#include <array>

#include "base/error.hpp"
#include "device/discovery.hpp"

namespace clfit::device {
namespace {

template <class Value>
Value queue_info(cl_command_queue queue, cl_uint name) {
  return info_of(queue).require<Value>(name, "query the caller's command queue");
}

}  // namespace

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

Device::Device(cl_device_id device_id, bool profiling) : id(device_id), info(describe_device(id)) {
  auto* const platform = info_of(id).require<cl_platform_id>(CL_DEVICE_PLATFORM, "query a device");
  const std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM,
                                                        reinterpret_cast<cl_context_properties>(platform), 0};
  context = call_checked<ContextHandle>("open " + info.name, driver.clCreateContext, properties.data(), 1,
                                        &id, nullptr, nullptr);
  kernel_queue = make_queue(profiling || quirks.hides_failed_launches);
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
  for (QueueHandle* queue : {&timed.kernel_queue, &timed.upload_queue, &timed.download_queue})
    *queue = make_queue(true);
  timed.out_of_order = false;
  return timed;
}

QueueHandle Device::make_queue(bool profiling) const { return device::make_queue(context(), id, profiling); }

void Device::keep_order() const {
  if (out_of_order)
    check(driver.clEnqueueBarrierWithWaitList(kernel_queue(), 0, nullptr, nullptr), "enqueue a barrier");
}

double Device::guess_peak() const {
  const auto megahertz = info_of(id).get<cl_uint>(CL_DEVICE_MAX_CLOCK_FREQUENCY);
  const bool is_card = info.type == DeviceType::gpu && !info.limits.shares_host_memory;
  return 1e6 * megahertz * static_cast<double>(info.limits.compute_units) * (is_card ? 64 : 8);
}

std::uint32_t Device::board_fault(const EventHandle& launch) const {
  constexpr cl_ulong failed_time_mark = 0xFA11ED00;  // As in firmware/error_log.hpp.
  if (!quirks.hides_failed_launches) return 0;
  // On a caller's queue that records no times, the query fails and gives zero.
  const auto end_time = profiling_info_of(launch()).get<cl_ulong>(CL_PROFILING_COMMAND_END);
  return end_time >> 32U == failed_time_mark ? static_cast<std::uint32_t>(end_time) : 0;
}

std::string_view board_fault_cause(std::uint32_t fault) {
  // The numbers are those of firmware/error_log.hpp, from 1.
  static constexpr std::array causes{"the packet's header is malformed",
                                     "the range is malformed",
                                     "no unit runs that kernel",
                                     "an address is outside the board's memory",
                                     "the units are built for another local size",
                                     "a launch from another queue replaced its range",
                                     "a unit did not finish in time",
                                     "a unit reached outside the board's memory",
                                     "no unit is idle",
                                     "another device's signal never came",
                                     "the queue was overrun",
                                     "the units lack a register that its range needs",
                                     "the unit table's argument_stride does not suit the driver",
                                     "a null buffer has moved the later arguments",
                                     "the scheduler was restarted"};
  return fault - 1 < causes.size() ? causes.at(fault - 1) : "this clfit does not know that number";
}

}  // namespace clfit::device
