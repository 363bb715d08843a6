// Gives the test's process two devices behind the faulty layer.
#pragma once

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>

#include "clfit/engine.hpp"
#include "exec/threads.hpp"
#include "fault_control.hpp"

namespace clfit::test {

inline const bool has_environment = [] {
  setenv("OPENCL_LAYERS", FAULTY_DEVICE_LAYER, 1);
  setenv("POCL_DEVICES", "pthread pthread", 1);
  return true;
}();

inline FaultControl& faults() {
  static FaultControl* const control = [] {
    devices();
    return reinterpret_cast<FaultControl* (*)()>(
        dlsym(dlopen(FAULTY_DEVICE_LAYER, RTLD_NOW), "fault_control"))();
  }();
  return *control;
}

/// Ends every fault, and waits for the threads that they held up.
inline void heal() {
  FaultControl& control = faults();
  for (auto* setting :
       {&control.call, &control.lasts, &control.stalls, &control.delay_milliseconds, &control.memory_bytes,
        &control.max_alloc_bytes, &control.device, &control.only_launches})
    *setting = FaultControl::none;
  while (!exec::wait_for_threads(std::chrono::milliseconds(1))) usleep(200);
  control.status = control.counted_calls = 0;
  control.spares_first_thread = false;
}

}  // namespace clfit::test
