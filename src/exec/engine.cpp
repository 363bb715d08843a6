#include "clfit/engine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "device/discovery.hpp"
#include "device/runtime_use.hpp"
#include "exec/engine_state.hpp"
#include "exec/first_device.hpp"
#include "exec/threads.hpp"

namespace clfit {
namespace {

using SharedDevices = std::vector<std::shared_ptr<detail::DeviceState>>;

std::vector<DeviceInfo> describe_all(const std::vector<cl_device_id>& ids) {
  std::vector<DeviceInfo> infos(ids.size());
  std::transform(ids.begin(), ids.end(), infos.begin(), device::describe_device);
  return infos;
}

bool needs_times(const EngineOptions& options) { return options.trace || options.max_launch_seconds > 0; }

Finding left_out_warning(const std::string& device_name, const Finding& cause) {
  return make_finding(FindingId::device_lost, Severity::warning,
                      fmt::format("{} is left out: {}", device_name, cause.message), Fix(cause));
}

std::shared_ptr<detail::EngineState> engine_of(const SharedDevices& opened,
                                               std::vector<Finding> warnings = {}) {
  auto state = std::make_shared<detail::EngineState>(
      detail::EngineState{.device = opened.front(), .warnings = std::move(warnings)});
  for (std::size_t index = 1; index < opened.size(); ++index)
    state->peers.push_back(detail::Internals::make<Engine>(
        std::make_shared<detail::EngineState>(detail::EngineState{opened[index], index})));
  return state;
}

/// A device that fails to open is left out, unless none opens.
std::shared_ptr<detail::EngineState> open_devices(const EngineOptions& options) {
  const std::vector<cl_device_id> ids = device::find_devices();
  const std::vector<std::size_t> chosen =
      device::select_devices(describe_all(ids), device::selector_or_default(options.device));
  SharedDevices opened;
  std::vector<Finding> left_out;
  for (const std::size_t index : chosen) {
    try {
      opened.push_back(device::make_runtime_owner<detail::DeviceState>(
          device::Device(ids[index], needs_times(options)), options));
    } catch (const Error& error) {
      if (opened.empty() && index == chosen.back()) throw;
      left_out.push_back(left_out_warning(fmt::format("device {}", index), error.finding()));
    }
  }
  return engine_of(opened, std::move(left_out));
}

}  // namespace

Engine exec::without_first_device(const Engine& engine, const Finding& cause) {
  const detail::EngineState& all = engine_state(engine);
  SharedDevices others;
  for (const Engine& peer : all.peers) others.push_back(engine_state(peer).device);
  std::shared_ptr<detail::EngineState> rest = engine_of(others, all.warnings);
  rest->warnings.push_back(left_out_warning(engine.device().name, cause));
  rest->coordinator = all.coordinator;
  return detail::Internals::make<Engine>(std::move(rest));
}

std::vector<DeviceInfo> devices() {
  device::begin_runtime_use();
  return describe_all(device::find_devices());
}

Engine::Engine(const EngineOptions& options) {
  device::begin_runtime_use();
  state_ = exec::within_timeout(options.timeout_seconds, "open", [options] { return open_devices(options); });
}

Engine::Engine(cl_command_queue queue, EngineOptions options) {
  if (queue == nullptr)
    refuse(FindingId::usage, "the engine was given a null queue.", "check that creating it succeeded.");
  device::begin_runtime_use();
  device::Device opened(queue, needs_times(options));
  state_ =
      engine_of({device::make_runtime_owner<detail::DeviceState>(std::move(opened), std::move(options))});
}

const DeviceInfo& Engine::device() const { return state_->device->device.info; }

std::size_t Engine::device_count() const { return state_->peers.size() + 1; }

cl_command_queue Engine::queue() const { return state_->device->device.kernel_queue(); }

}  // namespace clfit
