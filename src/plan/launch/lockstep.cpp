#include <algorithm>

#include "plan/launch/plan.hpp"
#include "plan/launch/windows.hpp"
#include "plan/range/windows.hpp"

namespace clfit::plan {

Interval LockstepStrips::elements_in(std::size_t strip, const Interval& records) const {
  return {std::min(records.begin * record_elements, strip_elements[strip]),
          std::min(records.end * record_elements, strip_elements[strip])};
}

std::uint64_t LockstepStrips::padded_elements(const Interval& records) const {
  std::uint64_t elements = 0;
  for (std::size_t strip = 0; strip < strip_elements.size(); ++strip) {
    elements += round_up(elements_in(strip, records).size(), alignment_elements);
  }
  return elements;
}

Plan plan_lockstep(const LaunchSpec& spec, std::span<const LockstepStrips> all_strips, const Budget& budget) {
  if (std::count(spec.global.begin(), spec.global.end(), 0) > 0) return {plan_arrays(spec), {}, budget, ""};
  KernelWindows declared(spec, budget);
  const RangeSpec range{declared.summarize()};
  RangeWindows range_windows(range, budget);
  range_windows.find(spec.ids());
  std::vector<Window> windows(range_windows.found().begin(), range_windows.found().end());
  std::uint64_t record_count = 0;
  for (const LockstepStrips& strips : all_strips) {
    for (const std::uint64_t elements : strips.strip_elements)
      record_count = std::max(record_count, elements / strips.record_elements);
  }

  // Each step's windows get offsets of their own in an imaginary array, so that no step inherits one.
  std::vector<std::uint64_t> used_bytes(windows.size());
  const auto set_windows = [&](const Interval& records) {
    for (const LockstepStrips& strips : all_strips) {
      const std::size_t data = strips.data_array;
      for (const auto& [array, elements] :
           {std::pair{data, strips.padded_elements(records)}, {data + 1, 2 * strips.strip_elements.size()}}) {
        const std::uint64_t bytes = elements * spec.arrays[array].element_bytes;
        windows[array] = {{used_bytes[array], bytes},
                          budget.padded(std::max<std::uint64_t>(bytes, 1) + 2 * spec.margin_bytes)};
      }
    }
    MemoryNeed need;
    for (const Window& window : windows) need.add(window.device_bytes);
    return need;
  };
  const std::uint64_t shared_bytes = set_windows({0, 0}).total_bytes;
  const MemoryNeed smallest = set_windows({0, 1});
  if (!range_windows.admits(windows, budget.free_bytes())) {
    refuse_to_fit(smallest, budget,
                  "a launch in lockstep needs one record of every strip, and the other arrays whole.");
  }
  const MemoryNeed whole = set_windows({0, record_count});
  const bool fits = range_windows.admits(windows, budget.free_bytes());
  const std::uint64_t step_bytes =
      fits ? budget.free_bytes()
           : std::max(smallest.total_bytes, shared_bytes + (budget.free_bytes() - shared_bytes) / 2);
  std::string reason = broken_limits(whole, spec.arrays[all_strips.front().data_array].name, budget);
  if (!fits && reason.empty()) reason = "the 32-bit indices of a rebased kernel";

  Plan plan(plan_arrays(spec), {"records"}, budget, reason);
  for (Interval records; records.end < record_count || plan.step_count() == 0;) {
    records.begin = records.end;
    records.end =
        largest_where(std::min(records.begin + 1, record_count), record_count, [&](std::uint64_t end) {
          set_windows({records.begin, end});
          return range_windows.admits(windows, step_bytes);
        });
    set_windows(records);
    plan.add_slice({records}, windows);
    for (std::size_t array = 0; array < windows.size(); ++array)
      used_bytes[array] += windows[array].region.row_bytes;
  }
  return plan;
}

}  // namespace clfit::plan
