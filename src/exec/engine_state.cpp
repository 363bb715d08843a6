#include "exec/engine_state.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace clfit {
namespace {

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

}  // namespace

detail::DeviceState::DeviceState(device::Device opened, EngineOptions engine_options)
    : options(std::move(engine_options)),
      device(std::move(opened)),
      budget(budget_for(device, options)),
      programs(device, device::BinaryCache(device::BinaryCache::default_folder())),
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

}  // namespace clfit
