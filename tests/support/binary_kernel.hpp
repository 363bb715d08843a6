// A kernel that clfit gets as a binary, with no more of its source than is `known`.
#pragma once

#include <span>
#include <string>

#include "clfit/kernel.hpp"
#include "exec/engine_state.hpp"

namespace clfit::test {

inline Kernel binary_kernel(const Engine& engine, const std::string& source, const std::string& name = {},
                            const std::optional<KernelSource>& known = {}) {
  detail::DeviceState& state = device_state(engine);
  const std::string binary =
      device::binary_of(state.programs.from_source(source, "-cl-kernel-arg-info"), state.device.id);
  return Kernel::from_binary(engine, std::as_bytes(std::span(binary)), name, known);
}

}  // namespace clfit::test
