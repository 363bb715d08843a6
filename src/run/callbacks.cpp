#include "run/callbacks.hpp"

#include "device/runtime_use.hpp"
#include "run/engine_state.hpp"

namespace clfit::run {

void report_progress(detail::EngineState& engine, std::size_t finished_slices, std::size_t total_slices) {
  if (!engine.options.on_progress) return;
  const DeviceLock::Callback running(engine.mutex);
  engine.options.on_progress(finished_slices, total_slices);
  device::check_not_forked();
}

}  // namespace clfit::run
