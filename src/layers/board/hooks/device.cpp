// The one platform and device that the program sees, and contexts on them.
#include "layers/board/hooks/hooks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>

#include "device/driver/info.hpp"

namespace clfit::layer::board {
namespace {

/// Whether the device runs commands that nobody waits for, and waits for one that a user event holds back.
/// Oclgrind does not do the first, nor PoCL's minimal device the second.
bool runs_commands_by_itself(cl_device_id id) {
  using namespace std::chrono_literals;
  const device::ContextHandle context(next().clCreateContext(nullptr, 1, &id, nullptr, nullptr, nullptr));
  if (context() == nullptr) return false;
  const device::QueueHandle queue(created_by(next().clCreateCommandQueue, context(), id, 0));
  const device::EventHandle gate(created_by(next().clCreateUserEvent, context()));
  device::EventHandle marker;
  require_success(next().clEnqueueMarkerWithWaitList(queue(), 0, nullptr, &marker()));
  device::flush(queue());
  for (int tries = 0; device::info_of(marker()).get<cl_int>(CL_EVENT_COMMAND_EXECUTION_STATUS) > CL_COMPLETE;
       ++tries) {
    if (tries == 3000) return false;
    std::this_thread::sleep_for(1ms);
  }
  require_success(next().clEnqueueMarkerWithWaitList(queue(), 1, &gate(), nullptr));
  std::promise<void> has_begun;
  const std::future<void> finished = std::async(std::launch::async, [&] {
    has_begun.set_value();
    device::finish(queue());
  });
  has_begun.get_future().wait();
  // The gate of a device that has not waited stays shut, since opening it could then hang.
  if (finished.wait_for(5ms) == std::future_status::ready) return false;
  next().clSetUserEventStatus(gate(), CL_COMPLETE);
  return true;
}

/// Any such device can hold the buffers, but a CPU needs no copies of them.
void choose_device() {
  const std::lock_guard lock(state().device_mutex);
  if (state().device != nullptr) return;
  require(!state().board.kernels.empty(), CL_PLATFORM_NOT_FOUND_KHR);
  cl_uint count = 0;
  next().clGetPlatformIDs(0, nullptr, &count);
  std::vector<cl_platform_id> platforms(count);
  if (count != 0) next().clGetPlatformIDs(count, platforms.data(), nullptr);
  std::set<cl_device_id> tried;
  for (const cl_device_type type : std::array<cl_device_type, 2>{CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_ALL}) {
    for (cl_platform_id platform : platforms) {
      std::array<cl_device_id, 16> devices{};
      next().clGetDeviceIDs(platform, type, devices.size(), devices.data(), nullptr);
      for (cl_device_id device : devices) {
        if (device == nullptr || !tried.insert(device).second || !runs_commands_by_itself(device)) continue;
        state().platform = platform;
        state().device = device;
        return;
      }
    }
  }
  refuse_call(CL_PLATFORM_NOT_FOUND_KHR, "no OpenCL runtime has a device that can serve the board's queues.",
              "install a runtime for the CPU, such as Debian's pocl-opencl-icd, and do not hide it with "
              "POCL_DEVICES or OCL_ICD_VENDORS.");
}

template <class Handle>
cl_int list_one(Handle handle, cl_uint capacity, Handle* handles, cl_uint* count) {
  require(handles != nullptr ? capacity != 0 : count != nullptr, CL_INVALID_VALUE);
  if (handles != nullptr) *handles = handle;
  if (count != nullptr) *count = 1;
  return CL_SUCCESS;
}

cl_int get_platforms(cl_uint capacity, cl_platform_id* platforms, cl_uint* count) {
  if (count != nullptr) *count = 0;
  choose_device();
  return list_one(state().platform, capacity, platforms, count);
}

void require_board_type(cl_device_type type) {
  choose_device();
  if ((type & (CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM | CL_DEVICE_TYPE_DEFAULT)) != 0) return;
  report(make_finding(FindingId::accel_no_driver, Severity::warning,
                      fmt::format("the program asked for a {}, and launched no kernel on the board.",
                                  (type & CL_DEVICE_TYPE_GPU) != 0 ? "GPU" : "CPU"),
                      "ask for CL_DEVICE_TYPE_ACCELERATOR, or for the default device."));
  throw Refusal{CL_DEVICE_NOT_FOUND};
}

cl_int get_devices(cl_platform_id /*platform*/, cl_device_type type, cl_uint capacity, cl_device_id* devices,
                   cl_uint* count) {
  if (count != nullptr) *count = 0;
  require_board_type(type);
  return list_one(state().device, capacity, devices, count);
}

cl_int get_platform_info(cl_platform_id /*platform*/, cl_platform_info name, std::size_t capacity,
                         void* value, std::size_t* size) {
  choose_device();
  const Answer answer{capacity, value, size};
  if (name == CL_PLATFORM_NAME || name == CL_PLATFORM_VENDOR) return answer.text(state().board.platform_name);
  if (name == CL_PLATFORM_EXTENSIONS) return answer.text("cl_khr_icd");
  return next().clGetPlatformInfo(state().platform, name, capacity, value, size);
}

std::string built_in_names() {
  std::string names;
  for (const KernelDescription& kernel : state().board.kernels) {
    if (!kernel.built_in_name.empty()) names += (names.empty() ? "" : ";") + kernel.built_in_name;
  }
  return names;
}

/// The name and the limits are the real driver's, so that a program takes the same path with both.
cl_int get_device_info(cl_device_id device, cl_device_info name, std::size_t capacity, void* value,
                       std::size_t* size) {
  const Answer answer{capacity, value, size};
  switch (name) {
    case CL_DEVICE_NAME:
      return answer.text("memory mapped custom device");
    case CL_DEVICE_VENDOR:
      return answer.text(state().board.platform_name);
    case CL_DEVICE_VERSION:
      return answer.text("OpenCL 1.2 simulated board");
    case CL_DEVICE_EXTENSIONS:
      return answer.text("");
    case CL_DEVICE_BUILT_IN_KERNELS:
      return answer.text(built_in_names());
    case CL_DEVICE_TYPE:
      return answer.value<cl_device_type>(CL_DEVICE_TYPE_ACCELERATOR);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
      return answer.value<cl_ulong>(state().board.buffer_bytes());
    case CL_DEVICE_LOCAL_MEM_SIZE:
      return answer.value<cl_ulong>(16384);
    case CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE:
      return answer.value<cl_ulong>(32768);
    case CL_DEVICE_ADDRESS_BITS:
      return answer.value<cl_uint>(32);
    case CL_DEVICE_MAX_COMPUTE_UNITS:
      return answer.value<cl_uint>(1);
    case CL_DEVICE_MAX_CLOCK_FREQUENCY:
      return answer.value<cl_uint>(state().board.clock_hertz / 1'000'000);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
      return answer.value<std::size_t>(max_group_items);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES:
      return answer.value<Triple>({max_group_items, max_group_items, max_group_items});
    case CL_DEVICE_EXECUTION_CAPABILITIES:
      return answer.value<cl_device_exec_capabilities>(CL_EXEC_KERNEL);
    case CL_DEVICE_SVM_CAPABILITIES:
    case CL_DEVICE_GLOBAL_MEM_CACHE_SIZE:
      return answer.value<cl_ulong>(0);
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
    case CL_DEVICE_IMAGE_SUPPORT:
    case CL_DEVICE_PARTITION_MAX_SUB_DEVICES:
      return answer.value<cl_uint>(0);
    default:
      return next().clGetDeviceInfo(device, name, capacity, value, size);
  }
}

using ContextCallback = void (*)(const char*, const void*, std::size_t, void*);

cl_context create_context(const cl_context_properties* properties, cl_uint device_count,
                          const cl_device_id* devices, ContextCallback callback, void* data) {
  try {
    const std::lock_guard lock(state().device_mutex);
    if (!state().connection) state().connection = std::make_unique<Connection>(state().board);
  } catch (const Error& error) {
    report(error.finding());
    throw Refusal{CL_DEVICE_NOT_AVAILABLE};
  }
  return created_by(next().clCreateContext, properties, device_count, devices, callback, data);
}

cl_context create_context_from_type(const cl_context_properties* properties, cl_device_type type,
                                    ContextCallback callback, void* data) {
  require_board_type(type);
  return create_context(properties, 1, &state().device, callback, data);
}

}  // namespace

void install_device_hooks(cl_icd_dispatch& table) {
  CLFIT_BOARD_HOOK(clGetPlatformIDs, get_platforms);
  CLFIT_BOARD_HOOK(clGetPlatformInfo, get_platform_info);
  CLFIT_BOARD_HOOK(clGetDeviceIDs, get_devices);
  CLFIT_BOARD_HOOK(clGetDeviceInfo, get_device_info);
  CLFIT_BOARD_HOOK(clCreateContext, create_context);
  CLFIT_BOARD_HOOK(clCreateContextFromType, create_context_from_type);
  leave_out(table.clCreateSubDevices);
  // An extension's functions would reach the runtime past the layer.
  leave_out(table.clGetExtensionFunctionAddress);
  leave_out(table.clGetExtensionFunctionAddressForPlatform);
}

}  // namespace clfit::layer::board
