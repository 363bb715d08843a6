// A loader layer that plays other runtimes on top of PoCL, as their sources describe them:
//
//   xrt, xrt-one-bank   Xilinx's runtime, which is in mock_xrt.cpp.
//   intel-fpga          Nominal limits, two hidden arguments for printf, and tasks that refuse a range.
//   almaif-limits       64 bytes of arguments.
//   intel-gpu           Accesses outside a sub-buffer read zeros and write nothing.
//   pocl-cuda           NVIDIA is the vendor, but the compiler is PoCL's.
//   few-registers       A kernel with 3 or more parameters runs groups of at most 64, unless it requires a
//   size. 32-bit              32-bit addresses are reported.
//
// On an FPGA, kernels with "task" in their name are tasks, and those with "printf" print. Calls come from one
// thread at a time.
#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "mock_layer.hpp"

namespace mock {
namespace {

bool is_fpga() { return plays("xrt") || plays("intel-fpga"); }

bool is_named(cl_kernel kernel, std::string_view word) {
  std::array<char, 256> name{};
  real.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, name.size(), name.data(), nullptr);
  return std::string_view(name.data()).find(word) != std::string_view::npos;
}

cl_int device_info(cl_device_id device, cl_device_info name, std::size_t capacity_bytes, void* value,
                   std::size_t* size_bytes) {
  const Answer answer{capacity_bytes, value, size_bytes};
  if (name == CL_DEVICE_TYPE && is_fpga()) return answer.with<cl_device_type>(CL_DEVICE_TYPE_ACCELERATOR);
  if (name == CL_DEVICE_TYPE && (plays("intel-gpu") || plays("pocl-cuda")))
    return answer.with<cl_device_type>(CL_DEVICE_TYPE_GPU);
  if (name == CL_DEVICE_LOCAL_MEM_SIZE && is_fpga()) return answer.with<cl_ulong>(16384);
  if (name == CL_DEVICE_MAX_PARAMETER_SIZE && plays("intel-fpga")) return answer.with<std::size_t>(256);
  if (name == CL_DEVICE_MAX_PARAMETER_SIZE && plays("almaif-limits")) return answer.with<std::size_t>(64);
  if (name == CL_DEVICE_HOST_UNIFIED_MEMORY && (plays("intel-fpga") || plays("pocl-cuda")))
    return answer.with<cl_bool>(CL_FALSE);
  if (name == CL_DEVICE_VENDOR && plays("pocl-cuda")) return answer.with_text("NVIDIA Corporation");
  if (name == CL_DEVICE_ADDRESS_BITS && plays("32-bit")) return answer.with<cl_uint>(32);
  return real.clGetDeviceInfo(device, name, capacity_bytes, value, size_bytes);
}

/// PoCL already refuses to describe an argument that it does not have, as Intel does for the hidden ones.
cl_int kernel_info(cl_kernel kernel, cl_kernel_info name, std::size_t capacity_bytes, void* value,
                   std::size_t* size_bytes) {
  const cl_int status = real.clGetKernelInfo(kernel, name, capacity_bytes, value, size_bytes);
  if (name == CL_KERNEL_NUM_ARGS && value != nullptr && plays("intel-fpga") && is_named(kernel, "printf"))
    *static_cast<cl_uint*>(value) += 2;
  return status;
}

bool lacks_registers(cl_kernel kernel) {
  if (!plays("few-registers")) return false;
  cl_uint parameter_count = 0;
  std::array<std::size_t, 3> required{};
  real.clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof parameter_count, &parameter_count, nullptr);
  real.clGetKernelWorkGroupInfo(kernel, nullptr, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required,
                                required.data(), nullptr);
  return parameter_count >= 3 && required[0] == 0;
}

cl_int group_info(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name,
                  std::size_t capacity_bytes, void* value, std::size_t* size_bytes) {
  if (name == CL_KERNEL_WORK_GROUP_SIZE && is_fpga() && is_named(kernel, "task"))
    return Answer{capacity_bytes, value, size_bytes}.with<std::size_t>(1);
  if (name == CL_KERNEL_WORK_GROUP_SIZE && lacks_registers(kernel))
    return Answer{capacity_bytes, value, size_bytes}.with<std::size_t>(64);
  return real.clGetKernelWorkGroupInfo(kernel, device, name, capacity_bytes, value, size_bytes);
}

/// A sub-buffer whose bounds are checked is played by the middle of a buffer of zeros of its own, into which
/// its bytes are copied for the launch.
struct CheckedSubBuffer {
  cl_mem parent;
  cl_buffer_region region;
};

/// Those that were made since the last launch, which is then the one that uses them.
std::map<cl_mem, CheckedSubBuffer> checked_sub_buffers;

cl_mem create_sub_buffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type, const void* place,
                         cl_int* status) {
  if (!plays("intel-gpu")) return real.clCreateSubBuffer(parent, flags, type, place, status);
  cl_context context = nullptr;
  std::size_t parent_bytes = 0;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers.
  real.clGetMemObjectInfo(parent, CL_MEM_CONTEXT, sizeof context, &context, nullptr);
  real.clGetMemObjectInfo(parent, CL_MEM_SIZE, sizeof parent_bytes, &parent_bytes, nullptr);
  std::vector<std::byte> zeros(parent_bytes);
  cl_mem stand_in = real.clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, parent_bytes, zeros.data(), nullptr);
  cl_mem middle = real.clCreateSubBuffer(stand_in, flags, type, place, status);
  real.clReleaseMemObject(stand_in);
  checked_sub_buffers[middle] = {parent, *static_cast<const cl_buffer_region*>(place)};
  return middle;
}

cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const std::size_t* offset,
              const std::size_t* global, const std::size_t* local, cl_uint wait_count, const cl_event* waits,
              cl_event* event) {
  if (plays("intel-fpga") && is_named(kernel, "task") &&
      std::any_of(global, global + dimensions, [](std::size_t items) { return items != 1; }))
    return CL_INVALID_GLOBAL_WORK_SIZE;
  if (lacks_registers(kernel) && local != nullptr &&
      std::accumulate(local, local + dimensions, std::size_t{1}, std::multiplies()) > 64)
    return CL_OUT_OF_RESOURCES;
  const auto sub_buffers = std::exchange(checked_sub_buffers, {});
  for (const auto& [middle, sub] : sub_buffers) {
    real.clEnqueueCopyBuffer(queue, sub.parent, middle, sub.region.origin, 0, sub.region.size, wait_count,
                             waits, nullptr);
  }
  const cl_int status =
      real.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, wait_count, waits, event);
  for (const auto& [middle, sub] : sub_buffers) {
    real.clEnqueueCopyBuffer(queue, middle, sub.parent, 0, sub.region.origin, sub.region.size, 0, nullptr,
                             nullptr);
    real.clFinish(queue);
  }
  return status;
}

cl_icd_dispatch layer_table;

}  // namespace
}  // namespace mock

cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void* param_value,
                      size_t* param_value_size_ret) {
  const mock::Answer answer{param_value_size, param_value, param_value_size_ret};
  return param_name == CL_LAYER_API_VERSION ? answer.with<cl_layer_api_version>(CL_LAYER_API_VERSION_100)
                                            : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
                   const cl_icd_dispatch** layer_dispatch_ret) {
  using namespace mock;
  *num_entries_ret = std::min<cl_uint>(num_entries, sizeof real / sizeof(void*));
  std::memcpy(&real, target_dispatch, *num_entries_ret * sizeof(void*));
  layer_table = real;
  layer_table.clGetDeviceInfo = device_info;
  layer_table.clGetKernelInfo = kernel_info;
  layer_table.clGetKernelWorkGroupInfo = group_info;
  layer_table.clCreateSubBuffer = create_sub_buffer;
  layer_table.clEnqueueNDRangeKernel = launch;
  add_xrt(layer_table);
  *layer_dispatch_ret = &layer_table;
  return CL_SUCCESS;
}
