// Checks a launch's range and resources against the kernel and the device's limits.
#pragma once

#include <optional>
#include <vector>

#include "clfit/range.hpp"
#include "layers/check/launch/launch.hpp"

namespace clfit::layer {

/// The arguments of clEnqueueNDRangeKernel that make its range.
struct GivenRange {
  cl_uint dimensions = 1;
  const std::size_t* offset = nullptr;
  const std::size_t* global = nullptr;
  const std::size_t* local = nullptr;

  [[nodiscard]] Range range() const {
    const auto listed = [&](const std::size_t* sizes) {
      return sizes != nullptr ? std::vector(sizes, sizes + dimensions) : std::vector<std::size_t>();
    };
    return {global != nullptr ? listed(global) : std::vector<std::size_t>(dimensions), listed(local),
            listed(offset)};
  }
};

/// Returns nothing if no work-item runs, or the range makes no sense.
std::optional<frontend::LaunchValues> checked_values(Call& call, const GivenRange& given,
                                                     const KernelFacts& facts, const DeviceRecord& device);

/// Checks the group size against the kernel's own limit. Call it after the driver has answered, since some
/// drivers launch larger groups than they report for the kernel.
void check_kernel_limit(Call& call, const KernelCode& code, const GivenRange& given,
                        const DeviceRecord& device);

/// Reports what is certain before the driver is asked. With `is_refused` it adds what only the driver's
/// refusal makes certain.
void check_range(Call& call, const KernelRecord& kernel, const GivenRange& given, const DeviceRecord& device,
                 bool is_refused);

/// Checks constant and local memory, the space for arguments, and the use of doubles.
void check_resources(const CheckedLaunch& launch, const DeviceRecord& device);

}  // namespace clfit::layer
