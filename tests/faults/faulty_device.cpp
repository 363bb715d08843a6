// A loader layer for the tests. It counts buffers and references apart from clfit's own accounting, has the
// faults of fault_control.hpp, and plays a worse device:
//   FAULTY_PACE                       wait so many milliseconds before each launch
//   FAULTY_HOLDS_OTHERS               delay launches on other devices until FAULTY_DEVICE has met its fault
//   FAULTY_NO_F64                     report no f64
//   FAULTY_CRAMPED                    report that the device with this index allows no buffer of any use
//   FAULTY_SLOW                       report that the device with this index has a clock of 1 MHz
//   FAULTY_NO_ARG_INFO                tell nothing about a kernel's parameters
//   FAULTY_EVENT                      report that the command with this number, from 1, failed
//   FAULTY_BOARD                      play an almaif board whose scheduler marks each launch with this fault
//   FAULTY_WRITABLE_PAGES             refuse a buffer over read-only pages that the host may write, as
//   Intel's GPUs do
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <tuple>
#include <type_traits>

#include "fault_control.hpp"

namespace {

cl_icd_dispatch below;
/// With the changed answers; `own` adds the faults.
cl_icd_dispatch changed;
cl_icd_dispatch own;
FaultControl control;
std::atomic<std::int64_t> live_bytes = 0;
std::atomic<std::int64_t> queried_events = 0;
std::int64_t pace_milliseconds = 0;

std::int64_t setting(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtoll(text, nullptr, 10) : FaultControl::none;
}

bool exceeds(std::int64_t bytes, std::int64_t limit_bytes) { return limit_bytes >= 0 && bytes > limit_bytes; }

bool is_writable(const void* address) {
  const auto at = reinterpret_cast<std::uintptr_t>(address);
  std::ifstream mappings("/proc/self/maps");
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  std::string rest;
  for (char dash = 0; mappings >> std::hex >> begin >> dash >> end && std::getline(mappings, rest);) {
    if (at >= begin && at < end) return rest.starts_with(" rw");
  }
  return false;
}

bool needs_writable_pages(cl_mem_flags flags) {
  const bool is_never_written =
      (flags & CL_MEM_READ_ONLY) != 0 && (flags & (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS)) != 0;
  return (flags & CL_MEM_USE_HOST_PTR) != 0 && !is_never_written &&
         std::getenv("FAULTY_WRITABLE_PAGES") != nullptr;
}

cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size_bytes, void* host, cl_int* status) {
  if (needs_writable_pages(flags) && !is_writable(host)) {
    *status = CL_OUT_OF_HOST_MEMORY;
    return nullptr;
  }
  const auto bytes = static_cast<std::int64_t>(size_bytes);
  if (exceeds(bytes, control.max_alloc_bytes) || exceeds(live_bytes + bytes, control.memory_bytes)) {
    *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return nullptr;
  }
  live_bytes += bytes;
  return below.clCreateBuffer(context, flags, size_bytes, host, status);
}

// clfit holds one reference to each buffer of a job, so its release is the buffer's end.
cl_int release_buffer(cl_mem buffer) {
  size_t bytes = 0;
  below.clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof bytes, &bytes, nullptr);
  cl_mem parent = nullptr;
  below.clGetMemObjectInfo(buffer, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &parent, nullptr);
  if (parent == nullptr) live_bytes -= static_cast<std::int64_t>(bytes);
  return below.clReleaseMemObject(buffer);
}

bool has_index(cl_device_id device, std::int64_t index) {
  cl_platform_id platform = nullptr;
  std::array<cl_device_id, 8> all{};
  below.clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, nullptr);
  below.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, all.size(), all.data(), nullptr);
  return index >= 0 && all.at(index) == device;
}

cl_int device_info(cl_device_id device, cl_device_info name, size_t capacity, void* value, size_t* size) {
  const cl_int status = below.clGetDeviceInfo(device, name, capacity, value, size);
  if (name == CL_DEVICE_DOUBLE_FP_CONFIG && value != nullptr && std::getenv("FAULTY_NO_F64") != nullptr) {
    std::memset(value, 0, capacity);
  }
  if (name == CL_DEVICE_MAX_MEM_ALLOC_SIZE && value != nullptr &&
      has_index(device, setting("FAULTY_CRAMPED"))) {
    *static_cast<cl_ulong*>(value) = 16;
  }
  if (name == CL_DEVICE_MAX_CLOCK_FREQUENCY && value != nullptr)
    *static_cast<cl_uint*>(value) = has_index(device, setting("FAULTY_SLOW")) ? 1 : 1000;
  if (name == CL_DEVICE_NAME && std::getenv("FAULTY_BOARD") != nullptr) {
    constexpr char board_name[] = "memory mapped custom device";
    if (value != nullptr && capacity >= sizeof board_name) std::memcpy(value, board_name, sizeof board_name);
    if (size != nullptr) *size = sizeof board_name;
    return CL_SUCCESS;
  }
  return status;
}

cl_int event_info(cl_event event, cl_event_info name, size_t capacity, void* value, size_t* size) {
  const cl_int status = below.clGetEventInfo(event, name, capacity, value, size);
  if (name == CL_EVENT_COMMAND_EXECUTION_STATUS && ++queried_events == setting("FAULTY_EVENT")) {
    *static_cast<cl_int*>(value) = CL_OUT_OF_RESOURCES;
  }
  return status;
}

cl_int event_time(cl_event event, cl_profiling_info name, size_t capacity, void* value, size_t* size) {
  const cl_int status = below.clGetEventProfilingInfo(event, name, capacity, value, size);
  if (status == CL_SUCCESS && std::getenv("FAULTY_BOARD") != nullptr) {
    *static_cast<cl_ulong*>(value) = 0xFA11ED00'00000000 + static_cast<cl_ulong>(setting("FAULTY_BOARD"));
  }
  return status;
}

bool is_on_chosen_device(cl_command_queue queue) {
  cl_device_id device = nullptr;
  below.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, nullptr);
  return has_index(device, control.device);
}

/// Gives up after a minute in all, so that a fault which never comes fails the test instead of hanging it.
void wait_for_the_fault() {
  static std::atomic<int> left_milliseconds = 60'000;
  while (control.counted_calls < control.call && left_milliseconds-- > 0) usleep(1000);
}

enum class Call {
  plain,
  launch,
  wait,  ///< Even if it fails, the commands have ended.
  create,
  retain,  ///< It cannot fail, and neither can the next.
  release,
};

/// Returns the status that the call is to fail with.
template <class First>
cl_int meet_fault(Call call, First first) {
  if (call == Call::launch && pace_milliseconds > 0) usleep(1000 * pace_milliseconds);
  if (control.spares_first_thread && gettid() == getpid()) return CL_SUCCESS;
  if (control.only_launches > 0 && call != Call::launch) return CL_SUCCESS;
  if constexpr (std::is_same_v<First, cl_command_queue>) {
    if (control.device >= 0 && !is_on_chosen_device(first)) {
      if (call == Call::launch && std::getenv("FAULTY_HOLDS_OTHERS") != nullptr) wait_for_the_fault();
      return CL_SUCCESS;
    }
  } else if (control.device >= 0) {
    return CL_SUCCESS;
  }
  const std::int64_t number = ++control.counted_calls;
  const std::int64_t chosen = control.call;
  if (number != chosen && !(control.lasts > 0 && chosen > 0 && number > chosen)) return CL_SUCCESS;
  if (control.signal > 0) kill(getpid(), static_cast<int>(control.signal));
  if (control.delay_milliseconds > 0) usleep(1000 * control.delay_milliseconds);
  while (control.stalls > 0) usleep(200);
  return call == Call::retain || call == Call::release ? CL_SUCCESS : static_cast<cl_int>(control.status);
}

template <auto entry, Call call, class Result, class... Parameters>
Result through_faults(Parameters... parameters) {
  const std::tuple arguments{parameters...};
  const cl_int fault = meet_fault(call, std::get<0>(arguments));
  if (fault != CL_SUCCESS && call != Call::wait) {
    if constexpr (std::is_pointer_v<Result>) {
      if (cl_int* status = std::get<sizeof...(Parameters) - 1>(arguments)) *status = fault;
      return nullptr;
    } else {
      return fault;
    }
  }
  const Result result = (changed.*entry)(parameters...);
  if constexpr ((std::is_same_v<Parameters, cl_event*> || ...)) {
    if (cl_event* event = std::get<cl_event*>(arguments); event != nullptr && *event != nullptr)
      ++control.references;
  }
  if constexpr (call == Call::create) control.references += result != nullptr ? 1 : 0;
  if constexpr (call == Call::retain) ++control.references;
  if constexpr (call == Call::release) --control.references;
  if constexpr (call == Call::wait) return fault != CL_SUCCESS ? fault : result;
  return result;
}

template <Call call, auto... entries>
void add_faults() {
  ((own.*entries = &through_faults<entries, call>), ...);
}

void add_all_faults() {
  using Table = cl_icd_dispatch;
  add_faults<Call::launch, &Table::clEnqueueNDRangeKernel>();
  add_faults<Call::wait, &Table::clFinish, &Table::clWaitForEvents>();
  add_faults<Call::create, &Table::clCreateContext, &Table::clCreateCommandQueue, &Table::clCreateBuffer,
             &Table::clCreateSubBuffer, &Table::clCreateProgramWithSource, &Table::clCreateProgramWithBinary,
             &Table::clCreateKernel>();
  add_faults<Call::retain, &Table::clRetainContext, &Table::clRetainCommandQueue, &Table::clRetainMemObject,
             &Table::clRetainProgram, &Table::clRetainKernel, &Table::clRetainEvent>();
  add_faults<Call::release, &Table::clReleaseContext, &Table::clReleaseCommandQueue,
             &Table::clReleaseMemObject, &Table::clReleaseProgram, &Table::clReleaseKernel,
             &Table::clReleaseEvent>();
  add_faults<Call::plain, &Table::clGetDeviceInfo, &Table::clBuildProgram, &Table::clGetProgramInfo,
             &Table::clGetKernelWorkGroupInfo, &Table::clSetKernelArg, &Table::clFlush,
             &Table::clGetEventInfo, &Table::clGetEventProfilingInfo, &Table::clEnqueueReadBuffer,
             &Table::clEnqueueWriteBuffer, &Table::clEnqueueReadBufferRect, &Table::clEnqueueWriteBufferRect,
             &Table::clEnqueueCopyBuffer, &Table::clEnqueueFillBuffer, &Table::clEnqueueMapBuffer,
             &Table::clEnqueueUnmapMemObject>();
}

void read_settings() {
  control.memory_bytes = setting("FAULTY_MEMORY");
  control.max_alloc_bytes = setting("FAULTY_MAX_ALLOC");
  control.device = setting("FAULTY_DEVICE");
  control.only_launches = setting("FAULTY_LAUNCHES");
  control.call = setting("FAULTY_CALL");
  control.lasts = setting("FAULTY_LASTS");
  control.status = std::getenv("FAULTY_STATUS") != nullptr ? setting("FAULTY_STATUS") : 0;
  control.signal = setting("FAULTY_SIGNAL");
  control.delay_milliseconds = setting("FAULTY_DELAY");
  pace_milliseconds = setting("FAULTY_PACE");
  control.stalls = setting("FAULTY_STALL");
}

}  // namespace

FaultControl* fault_control() { return &control; }

cl_int clGetLayerInfo(cl_layer_info param_name, size_t /*param_value_size*/, void* param_value,
                      size_t* param_value_size_ret) {
  if (param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  if (param_value != nullptr) *static_cast<cl_layer_api_version*>(param_value) = CL_LAYER_API_VERSION_100;
  if (param_value_size_ret != nullptr) *param_value_size_ret = sizeof(cl_layer_api_version);
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
                   const cl_icd_dispatch** layer_dispatch_ret) {
  constexpr cl_uint known_entries = sizeof below / sizeof(void*);
  *num_entries_ret = num_entries < known_entries ? num_entries : known_entries;
  std::memcpy(&below, target_dispatch, *num_entries_ret * sizeof(void*));
  changed = below;
  changed.clCreateBuffer = create_buffer;
  changed.clReleaseMemObject = release_buffer;
  changed.clGetDeviceInfo = device_info;
  changed.clGetEventInfo = event_info;
  changed.clGetEventProfilingInfo = event_time;
  if (std::getenv("FAULTY_NO_ARG_INFO") != nullptr) {
    changed.clGetKernelArgInfo = [](cl_kernel, cl_uint, cl_kernel_arg_info, size_t, void*, size_t*) {
      return CL_KERNEL_ARG_INFO_NOT_AVAILABLE;
    };
  }
  own = changed;
  read_settings();
  add_all_faults();
  *layer_dispatch_ret = &own;
  return CL_SUCCESS;
}
