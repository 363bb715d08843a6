#include "clfit/engine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "device/discovery.hpp"
#include "device/runtime_use.hpp"
#include "exec/engine_state.hpp"
#include "exec/first_device.hpp"
#include "exec/threads.hpp"

namespace clfit {
namespace {

using SharedDevices = std::vector<std::shared_ptr<detail::DeviceState>>;

void check_durations(const EngineOptions& options) {
  for (const auto& [name, seconds] :
       {std::pair{"timeout", options.timeout_seconds}, {"limit on a launch", options.max_launch_seconds}}) {
    if (seconds >= 0) continue;
    refuse(FindingId::usage, fmt::format("the {} is {} seconds.", name, seconds), "give a positive number.");
  }
}

plan::Budget budget_for(const device::Device& device, const EngineOptions& options) {
  const Limits& limits = device.info.limits;
  // What a driver has taken for itself can be much of a small board's memory.
  const std::uint64_t taken_bytes = device.quirks.overstates_free_memory ? 10_KiB : 0;
  const std::uint64_t free_bytes = limits.memory_bytes - std::min(limits.memory_bytes, taken_bytes);
  // The rest is for the driver's own use: programs, private memory and staging.
  const std::uint64_t usable_bytes = free_bytes / 10 * 9;
  return {
      .memory_bytes = options.memory_bytes > 0 ? std::min(options.memory_bytes, free_bytes) : usable_bytes,
      .max_alloc_bytes =
          std::min(options.max_alloc_bytes > 0 ? options.max_alloc_bytes : unlimited, limits.max_alloc_bytes),
      .alignment_bytes = limits.alignment_bytes,
      // Each compute unit gets enough of a step that launching it costs little.
      .copied_step_bytes =
          limits.shares_host_memory ? std::clamp(limits.compute_units * 2_MiB, 8_MiB, 256_MiB) : 0};
}

std::vector<DeviceInfo> describe_all(const std::vector<cl_device_id>& ids) {
  std::vector<DeviceInfo> infos(ids.size());
  std::ranges::transform(ids, infos.begin(), device::describe_device);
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

detail::DeviceState::DeviceState(device::Device opened, EngineOptions engine_options)
    : options(std::move(engine_options)),
      device(std::move(opened)),
      budget(budget_for(device, options)),
      programs(device, DiskCache(DiskCache::default_folder())),
      memory(device.context, budget.memory_bytes, device.info.type == DeviceType::cpu),
      stager(device, options.trace),
      mutex(device.info.name) {
  check_durations(options);
  if (device.info.type != DeviceType::gpu || device.info.limits.shares_host_memory) return;
  staging = {.bytes_until_worthwhile = 256_MiB, .least_step_bytes = 1_MiB};
  budget.streaming_step_bytes = 128_MiB;
}

const device::Device& detail::DeviceState::queues_for(bool traces) {
  if (!traces || options.trace) return device;
  if (!timed_device_) timed_device_ = device.with_profiling();
  return *timed_device_;
}

memory::Stager& detail::DeviceState::stager_for(bool traces) {
  if (!traces || options.trace) return stager;
  if (!timed_stager_) timed_stager_.emplace(queues_for(true), true);
  return *timed_stager_;
}

void detail::DeviceState::forget_soon(memory::ContentId content) {
  {
    const std::lock_guard lock(stale_mutex_);
    stale_contents_.push_back(content);
  }
  if (const std::unique_lock lock(mutex, std::try_to_lock); lock) forget_stale_contents();
}

void detail::DeviceState::forget_stale_contents() {
  const std::lock_guard lock(stale_mutex_);
  for (const memory::ContentId content : std::exchange(stale_contents_, {})) memory.forget(content);
}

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
