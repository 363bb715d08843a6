#include "exec/callbacks.hpp"

#include "base/error.hpp"
#include "device/runtime_use.hpp"

namespace clfit::exec {

void report_progress(detail::DeviceState& first_device, const JobOptions& options,
                     std::size_t finished_slices, std::size_t total_slices) {
  if (!options.on_progress) return;
  const DeviceLock::Callback running(first_device.mutex);
  options.on_progress(finished_slices, total_slices);
  device::check_not_forked();
}

void check_not_stopped(const JobOptions& options, Error::Stage stage) {
  if (options.stop.stop_requested())
    throw Error(make_finding(FindingId::stopped, Severity::error, "the job was stopped before its end."),
                stage);
}

}  // namespace clfit::exec
