#include "exec/schedule/device_selection.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "exec/engine_state.hpp"

namespace clfit::exec {
namespace {

/// A device whose peak is this many times below another's adds little, and may hold up the end of the job
/// with its last piece.
constexpr double weak_peak_ratio = 4;
/// For another device to take over a job that cannot be shared, all of its outputs wait in host memory.
constexpr std::uint64_t most_buffered_output_bytes = 1_GiB;
/// For another device to take over an update in place, each window waits in host memory. Beyond this size,
/// that extra copy would slow a device that streams over a bus.
constexpr std::uint64_t most_buffered_streamed_bytes = 256_MiB;

template <class IsCounted>
std::uint64_t moved_bytes_of(const plan::Plan& plan, IsCounted is_counted) {
  std::uint64_t bytes = 0;
  for (std::size_t array = 0; array < plan.arrays().size(); ++array) {
    if (is_counted(plan.arrays()[array].access)) bytes = saturating_add(bytes, plan.fresh_bytes(array));
  }
  return bytes;
}

double peak_of(const DeviceSlot& slot) { return device_state(slot.engine).device.peak_products_per_second; }

}  // namespace

std::vector<DeviceSlot> select_devices(const Engine& engine, const PlannedJob& whole, bool buffers_anyway) {
  std::vector<DeviceSlot> slots{{engine}};
  if (engine.device_count() == 1 || whole.has_device_arrays() ||
      (!whole.unsplittable_reason.empty() &&
       moved_bytes_of(whole.plan, plan::is_downloaded) > most_buffered_output_bytes))
    return slots;
  for (const Engine& peer : engine_state(engine).peers) slots.push_back({peer});
  const double highest_peak = peak_of(*std::ranges::max_element(slots, {}, peak_of));
  for (DeviceSlot& slot : slots) {
    // A peak of zero means that the device does not tell its clock.
    if (peak_of(slot) > 0 && peak_of(slot) * weak_peak_ratio < highest_peak)
      slot.role = DeviceSlot::Role::fallback;
  }
  const auto is_update = [](plan::Access access) { return access == plan::Access::update; };
  const bool works_alone = std::ranges::count(slots, DeviceSlot::Role::active, &DeviceSlot::role) == 1 &&
                           slots.front().role == DeviceSlot::Role::active;
  if (works_alone && device_state(engine).budget.streaming_step_bytes > 0 && !buffers_anyway &&
      moved_bytes_of(whole.plan, is_update) > most_buffered_streamed_bytes)
    slots.erase(slots.begin() + 1, slots.end());
  return slots;
}

}  // namespace clfit::exec
