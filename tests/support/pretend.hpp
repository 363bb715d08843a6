#pragma once

#include <string>

#include "exec/engine_state.hpp"
#include "ops/tuning/tuning.hpp"

namespace clfit::test {

/// Makes the engine run the kernels of another type of device. For its own type, nothing changes.
inline void choose_kernels_as_for(const Engine& engine, DeviceType type,
                                  const std::string& architecture = {}) {
  ops::Tuning& tuning = ops::Tuning::of(device_state(engine));
  ops::Target target = tuning.target();
  if (type == target.info.type && architecture.empty()) return;
  target.info.type = type;
  target.architecture = architecture;
  tuning = ops::Tuning(target);
}

}  // namespace clfit::test
