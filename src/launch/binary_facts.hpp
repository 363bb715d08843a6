// What a runtime tells of a kernel that has no source.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "device/opencl.hpp"
#include "model/kernel_facts.hpp"

namespace clfit::launch {

/// Without argument information, the parameters are unnamed and of kind `other`.
KernelFacts binary_facts(const device::KernelHandle& kernel, const std::string& name, cl_device_id device);

/// Whether `binary` is one of Xilinx's, and says that the kernel was written in C, C++ or RTL. Such a kernel
/// has no work-item ids.
bool is_xclbin_task(std::string_view binary, const std::string& name);

}  // namespace clfit::launch
