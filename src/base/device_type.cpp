#include "base/device_type.hpp"

#include <array>

namespace clfit {

std::string_view to_string(DeviceType type) {
  constexpr std::array<std::string_view, 4> names{"cpu", "gpu", "accelerator", "custom"};
  return names.at(static_cast<std::size_t>(type));
}

std::optional<DeviceType> device_type_named(std::string_view name) {
  for (const DeviceType type :
       {DeviceType::cpu, DeviceType::gpu, DeviceType::accelerator, DeviceType::custom}) {
    if (name == to_string(type)) return type;
  }
  return std::nullopt;
}

}  // namespace clfit
