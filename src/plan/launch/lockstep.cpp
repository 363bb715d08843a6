#include "plan/launch/lockstep.hpp"

#include <algorithm>

#include "plan/launch/plan.hpp"
#include "plan/launch/slicer.hpp"

namespace clfit::plan {

Interval LockstepStrips::piece(std::size_t strip, const Interval& records) const {
  return {std::min(records.begin * record_elements, strip_elements[strip]),
          std::min(records.end * record_elements, strip_elements[strip])};
}

std::uint64_t LockstepStrips::padded_elements(const Interval& records) const {
  std::uint64_t elements = 0;
  for (std::size_t strip = 0; strip < strip_elements.size(); ++strip) {
    elements += round_up(piece(strip, records).size(), alignment_elements);
  }
  return elements;
}

Plan plan_lockstep(const LaunchSpec& job, std::span<const LockstepStrips> all_strips, const Budget& budget) {
  if (std::count(job.global.begin(), job.global.end(), 0) > 0) return {plan_arrays(job), {}, budget, ""};
  const KernelWindows kernel_windows(job, budget);
  const KernelSlicer slicer(job, budget, kernel_windows, {});
  std::vector<Window> windows = slicer.needs_of(job.global).windows;
  std::uint64_t record_count = 0;
  for (const LockstepStrips& strips : all_strips) {
    for (const std::uint64_t elements : strips.strip_elements)
      record_count = std::max(record_count, elements / strips.record_elements);
  }

  // The windows lie one after another in arrays that exist nowhere, so that each step's are its own.
  std::vector<std::uint64_t> used_bytes(windows.size());
  const auto set_windows = [&](const Interval& records) {
    for (const LockstepStrips& strips : all_strips) {
      const std::size_t data = strips.data_array;
      for (const auto& [array, elements] :
           {std::pair{data, strips.padded_elements(records)}, {data + 1, 2 * strips.strip_elements.size()}}) {
        const std::uint64_t bytes = elements * job.arrays[array].element_bytes;
        windows[array] = {{used_bytes[array], bytes},
                          budget.padded(std::max<std::uint64_t>(bytes, 1) + 2 * job.margin_bytes)};
      }
    }
    MemoryNeed footprint;
    for (const Window& window : windows) footprint.add(window.device_bytes);
    return footprint;
  };
  const std::uint64_t shared_bytes = set_windows({0, 0}).total_bytes;
  const MemoryNeed smallest = set_windows({0, 1});
  if (!slicer.admits(windows, budget.free_bytes())) {
    refuse_to_fit(smallest, budget,
                  "a launch in lockstep needs one record of every strip, and the other arrays whole.");
  }
  const MemoryNeed whole = set_windows({0, record_count});
  const bool fits = slicer.admits(windows, budget.free_bytes());
  const std::uint64_t room_bytes =
      fits ? budget.free_bytes()
           : std::max(smallest.total_bytes, shared_bytes + (budget.free_bytes() - shared_bytes) / 2);
  std::string reason = broken_limits(whole, job.arrays[all_strips.front().data_array].name, budget);
  if (!fits && reason.empty()) reason = "the 32-bit indices of a rebased kernel";

  Plan plan(plan_arrays(job), {"records"}, budget, reason);
  for (Interval records; records.end < record_count || plan.step_count() == 0;) {
    records.begin = records.end;
    records.end =
        largest_where(std::min(records.begin + 1, record_count), record_count, [&](std::uint64_t end) {
          set_windows({records.begin, end});
          return slicer.admits(windows, room_bytes);
        });
    set_windows(records);
    plan.add_slice({records}, windows);
    for (std::size_t array = 0; array < windows.size(); ++array)
      used_bytes[array] += windows[array].region.row_bytes;
  }
  return plan;
}

}  // namespace clfit::plan
