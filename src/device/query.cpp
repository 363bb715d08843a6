#include "device/query.hpp"

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/text.hpp"

namespace clfit {
namespace {

template <class Value>
Value query_value(const InfoQuery& query, std::uint32_t name, Value fallback = 0) {
  Value value{};
  return query(name, sizeof value, &value, nullptr) == CL_SUCCESS ? value : fallback;
}

DeviceType device_type_of(cl_device_type bits) {
  // Simulators claim every type, and run on the CPU.
  if ((bits & CL_DEVICE_TYPE_CPU) != 0) return DeviceType::cpu;
  if ((bits & CL_DEVICE_TYPE_GPU) != 0) return DeviceType::gpu;
  if ((bits & CL_DEVICE_TYPE_ACCELERATOR) != 0) return DeviceType::accelerator;
  return DeviceType::custom;
}

Limits query_limits(const InfoQuery& query) {
  Limits limits{
      .memory_bytes = query_value<cl_ulong>(query, CL_DEVICE_GLOBAL_MEM_SIZE),
      .max_alloc_bytes = query_value<cl_ulong>(query, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .alignment_bytes = std::max(1U, query_value<cl_uint>(query, CL_DEVICE_MEM_BASE_ADDR_ALIGN, 1024) / 8),
      .local_memory_bytes = query_value<cl_ulong>(query, CL_DEVICE_LOCAL_MEM_SIZE),
      .constant_buffer_bytes = query_value<cl_ulong>(query, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE),
      .max_constant_args = query_value<cl_uint>(query, CL_DEVICE_MAX_CONSTANT_ARGS),
      .max_parameter_bytes = query_value<std::size_t>(query, CL_DEVICE_MAX_PARAMETER_SIZE),
      .max_work_group_items = query_value<std::size_t>(query, CL_DEVICE_MAX_WORK_GROUP_SIZE, 1),
      .compute_units = query_value<cl_uint>(query, CL_DEVICE_MAX_COMPUTE_UNITS, 1),
      .address_bits = query_value<cl_uint>(query, CL_DEVICE_ADDRESS_BITS, 64),
      .has_f64 = query_value<cl_device_fp_config>(query, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
      .shares_host_memory = query_value<cl_bool>(query, CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE,
  };
  const cl_uint dimensions = query_value<cl_uint>(query, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS, 3);
  std::vector<std::size_t> sizes(std::max(3U, dimensions), 1);
  query(CL_DEVICE_MAX_WORK_ITEM_SIZES, sizes.size() * sizeof(std::size_t), sizes.data(), nullptr);
  std::copy_n(sizes.begin(), 3, limits.max_work_item_sizes.begin());
  return limits;
}

}  // namespace

std::string query_text(const InfoQuery& query, std::uint32_t name) {
  std::size_t size_bytes = 0;
  if (query(name, 0, nullptr, &size_bytes) != CL_SUCCESS) return {};
  std::vector<char> text(size_bytes + 1, '\0');
  if (query(name, size_bytes, text.data(), nullptr) != CL_SUCCESS) return {};
  return std::string(trimmed(text.data()));
}

DeviceInfo query_device(const InfoQuery& query) {
  return {.name = query_text(query, CL_DEVICE_NAME),
          .vendor = query_text(query, CL_DEVICE_VENDOR),
          .version = query_text(query, CL_DEVICE_VERSION),
          .driver_version = query_text(query, CL_DRIVER_VERSION),
          .type = device_type_of(query_value<cl_device_type>(query, CL_DEVICE_TYPE)),
          .limits = query_limits(query)};
}

std::string_view device_type_name(DeviceType type) {
  constexpr std::array<std::string_view, 4> names{"cpu", "gpu", "accelerator", "custom"};
  return names.at(static_cast<std::size_t>(type));
}

std::optional<DeviceType> device_type_named(std::string_view name) {
  for (const DeviceType type :
       {DeviceType::cpu, DeviceType::gpu, DeviceType::accelerator, DeviceType::custom}) {
    if (name == device_type_name(type)) return type;
  }
  return std::nullopt;
}

}  // namespace clfit
