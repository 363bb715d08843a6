#include "device/driver/info.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace clfit::device {
namespace {

/// Finds the function in the table at each call, so that std::function can hold the rest without allocating.
template <auto function, class... Objects>
Info bound_to(Objects... objects) {
  return {[=](cl_uint name, std::size_t capacity_bytes, void* value, std::size_t* size_bytes) {
    return (driver.*function)(objects..., name, capacity_bytes, value, size_bytes);
  }};
}

DeviceType device_type_of(cl_device_type bits) {
  // Simulators claim every type, and run on the CPU.
  if ((bits & CL_DEVICE_TYPE_CPU) != 0) return DeviceType::cpu;
  if ((bits & CL_DEVICE_TYPE_GPU) != 0) return DeviceType::gpu;
  if ((bits & CL_DEVICE_TYPE_ACCELERATOR) != 0) return DeviceType::accelerator;
  return DeviceType::custom;
}

Limits query_limits(const Info& device) {
  Limits limits{
      .memory_bytes = device.get<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE),
      .max_alloc_bytes = device.get<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .alignment_bytes = std::max(1U, device.get<cl_uint>(CL_DEVICE_MEM_BASE_ADDR_ALIGN, 1024) / 8),
      .local_memory_bytes = device.get<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE),
      .constant_buffer_bytes = device.get<cl_ulong>(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE),
      .max_constant_args = device.get<cl_uint>(CL_DEVICE_MAX_CONSTANT_ARGS),
      .max_parameter_bytes = device.get<std::size_t>(CL_DEVICE_MAX_PARAMETER_SIZE),
      .max_work_group_items = device.get<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE, 1),
      .compute_units = device.get<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS, 1),
      .address_bits = device.get<cl_uint>(CL_DEVICE_ADDRESS_BITS, 64),
      .has_f64 = device.get<cl_device_fp_config>(CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
      .shares_host_memory = device.get<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE,
  };
  const cl_uint dimensions = device.get<cl_uint>(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS, 3);
  std::vector<std::size_t> sizes(std::max(3U, dimensions), 1);
  device.ask(CL_DEVICE_MAX_WORK_ITEM_SIZES, sizes.size() * sizeof(std::size_t), sizes.data(), nullptr);
  std::copy_n(sizes.begin(), 3, limits.max_work_item_sizes.begin());
  return limits;
}

}  // namespace

std::string Info::text(cl_uint name) const {
  const std::vector<char> letters = list<char>(name);
  return std::string(trimmed(std::string_view(letters.begin(), std::ranges::find(letters, '\0'))));
}

cl_int Info::status_of(cl_uint name) const {
  std::size_t size_bytes = 0;
  return ask(name, 0, nullptr, &size_bytes);
}

Info info_of(cl_platform_id platform) { return bound_to<&DriverTable::clGetPlatformInfo>(platform); }
Info info_of(cl_device_id device) { return bound_to<&DriverTable::clGetDeviceInfo>(device); }
Info info_of(cl_context context) { return bound_to<&DriverTable::clGetContextInfo>(context); }
Info info_of(cl_command_queue queue) { return bound_to<&DriverTable::clGetCommandQueueInfo>(queue); }
Info info_of(cl_mem memory) { return bound_to<&DriverTable::clGetMemObjectInfo>(memory); }
Info info_of(cl_program program) { return bound_to<&DriverTable::clGetProgramInfo>(program); }
Info info_of(cl_kernel kernel) { return bound_to<&DriverTable::clGetKernelInfo>(kernel); }
Info info_of(cl_event event) { return bound_to<&DriverTable::clGetEventInfo>(event); }
Info image_info_of(cl_mem image) { return bound_to<&DriverTable::clGetImageInfo>(image); }
Info profiling_info_of(cl_event event) { return bound_to<&DriverTable::clGetEventProfilingInfo>(event); }
Info build_info_of(cl_program program, cl_device_id device) {
  return bound_to<&DriverTable::clGetProgramBuildInfo>(program, device);
}
Info argument_info_of(cl_kernel kernel, cl_uint index) {
  return bound_to<&DriverTable::clGetKernelArgInfo>(kernel, index);
}
Info work_group_info_of(cl_kernel kernel, cl_device_id device) {
  return bound_to<&DriverTable::clGetKernelWorkGroupInfo>(kernel, device);
}

DeviceInfo query_device(cl_device_id device) {
  const Info info = info_of(device);
  return {.name = info.text(CL_DEVICE_NAME),
          .vendor = info.text(CL_DEVICE_VENDOR),
          .platform = info_of(info.get<cl_platform_id>(CL_DEVICE_PLATFORM)).text(CL_PLATFORM_NAME),
          .version = info.text(CL_DEVICE_VERSION),
          .driver_version = info.text(CL_DRIVER_VERSION),
          .type = device_type_of(info.get<cl_device_type>(CL_DEVICE_TYPE)),
          .limits = query_limits(info)};
}

}  // namespace clfit::device
