#include "clfit/engine.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/bytes.hpp"
#include "core/error.hpp"
#include "device/discovery.hpp"
#include "device/runtime_use.hpp"
#include "run/engine_state.hpp"

namespace clfit {
namespace {

std::vector<DeviceInfo> describe_all(const std::vector<cl_device_id>& ids) {
  std::vector<DeviceInfo> infos(ids.size());
  std::transform(ids.begin(), ids.end(), infos.begin(), device::describe_device);
  return infos;
}

bool needs_times(const EngineOptions& options) { return options.trace || options.max_launch_seconds > 0; }

void check_durations(const EngineOptions& options) {
  for (const auto& [name, seconds] :
       {std::pair{"timeout", options.timeout_seconds}, {"limit on a launch", options.max_launch_seconds}}) {
    if (seconds >= 0) continue;
    refuse("usage", fmt::format("the {} is {} seconds.", name, seconds), "give a positive number.");
  }
}

plan::Budget budget_for(const device::Device& device, const EngineOptions& options) {
  const Limits& limits = device.info.limits;
  // The almaif driver reports memory that it has taken for itself, which is much of a small board's.
  const std::uint64_t taken_bytes = device.is_almaif() ? 10_KiB : 0;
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

}  // namespace

detail::EngineState::EngineState(device::Device opened, EngineOptions engine_options)
    : options(std::move(engine_options)),
      device(std::move(opened)),
      budget(budget_for(device, options)),
      programs(device, device::BinaryCache(device::BinaryCache::default_folder())),
      memory(device.context, budget.memory_bytes, device.info.type == DeviceType::cpu),
      stager(device, options.trace),
      pinned_pool(device),
      mutex(device.info.name) {
  check_durations(options);
  if (device.info.type != DeviceType::gpu || device.info.limits.shares_host_memory) return;
  staging = {.bytes_until_worthwhile = 256_MiB, .least_step_bytes = 1_MiB};
  budget.streaming_step_bytes = 128_MiB;
}

std::shared_ptr<detail::EngineState> detail::EngineState::open(const EngineOptions& options) {
  device::begin_runtime_use();
  const std::vector<cl_device_id> ids = device::find_devices();
  const std::vector<std::size_t> chosen =
      device::select_devices(describe_all(ids), device::selector_or_default(options.device));
  std::shared_ptr<EngineState> lead;
  std::vector<Finding> left_out;
  for (const std::size_t index : chosen) {
    try {
      auto state =
          device::make_runtime_owner<EngineState>(device::Device(ids[index], needs_times(options)), options);
      if (!lead) {
        lead = std::move(state);
        continue;
      }
      state->seat = lead->peers.size() + 1;
      lead->peers.push_back({std::in_place, std::move(state)});
    } catch (const Error& error) {
      if (!lead && index == chosen.back()) throw;
      left_out.push_back({"device-lost", Severity::warning,
                          fmt::format("device {} is left out: {}", index, error.finding().message),
                          error.finding().fix});
    }
  }
  lead->warnings = std::move(left_out);
  return lead;
}

Engine detail::EngineState::withdraw(const Finding& cause) {
  Engine rest = peers.front();
  EngineState& lead = rest.state();
  for (const Engine& peer : peers) --peer.state().seat;
  lead.peers.assign(peers.begin() + 1, peers.end());
  peers.clear();
  lead.ledger = std::move(ledger);
  lead.warnings = std::move(warnings);
  lead.warnings.push_back({"device-lost", Severity::warning,
                           fmt::format("{} is left out: {}", device.info.name, cause.message), cause.fix});
  return rest;
}

void detail::EngineState::forget_soon(device::ContentId content) {
  {
    const std::lock_guard lock(stale_mutex_);
    stale_contents_.push_back(content);
  }
  if (const std::unique_lock lock(mutex, std::try_to_lock); lock) forget_stale_contents();
}

void detail::EngineState::forget_stale_contents() {
  const std::lock_guard lock(stale_mutex_);
  for (const device::ContentId content : std::exchange(stale_contents_, {})) memory.forget(content);
}

std::vector<DeviceInfo> devices() {
  device::begin_runtime_use();
  return describe_all(device::find_devices());
}

Engine::Engine(const EngineOptions& options) : state_(detail::EngineState::open(options)) {}

Engine::Engine(cl_command_queue queue, EngineOptions options) {
  if (queue == nullptr)
    refuse("usage", "the engine was given a null queue.", "check that creating it succeeded.");
  device::begin_runtime_use();
  device::Device opened(queue, needs_times(options));
  state_ = device::make_runtime_owner<detail::EngineState>(std::move(opened), std::move(options));
}

const DeviceInfo& Engine::device() const { return state_->device.info; }

cl_command_queue Engine::queue() const { return state_->device.kernel_queue(); }

}  // namespace clfit
