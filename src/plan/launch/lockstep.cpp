#include "plan/launch/lockstep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "plan/launch/plan.hpp"
#include "plan/launch/windows.hpp"
#include "plan/range/windows.hpp"

namespace clfit::plan {
namespace {

class LockstepPlanner {
 public:
  LockstepPlanner(const LaunchSpec& spec, const LockstepSpec& strips, const Budget& budget)
      : spec_(spec),
        strips_(strips),
        budget_(budget),
        declared_(spec, budget),
        range_{declared_.summarize()},
        limits_(range_, budget),
        used_bytes_(spec.arrays.size()) {
    limits_.find(spec.ids());
    windows_.assign(limits_.found().begin(), limits_.found().end());
  }

  Plan plan(const LockstepPart& part) {
    const std::uint64_t end =
        std::min(saturating_add(part.first_position, part.positions), strips_.position_count);
    const std::uint64_t first = std::min(part.first_position, end);
    std::uint64_t step_bytes = budget_.free_bytes();
    std::string reason;
    if (!fits({first, end}, step_bytes)) {
      reason = overflow_.empty() ? broken_limit(spec_, windows_, budget_) : overflow_;
      if (!strips_.uncuttable.empty()) refuse_uncut(reason);
      step_bytes = choose_step_bytes();
    }
    Plan plan(plan_arrays(spec_), {strips_.axis}, budget_, reason);
    std::uint64_t length = end - first;
    for (Interval step{first, first}; step.end < end || plan.step_count() == 0;) {
      if (plan.step_count() == most_steps) refuse_too_many_slices();
      step.begin = step.end;
      const std::uint64_t most_positions =
          std::min(end - step.begin, std::max<std::uint64_t>(part.most_step_positions, 1));
      length = find_length(step.begin, length, most_positions, step_bytes);
      step.end += length;
      set_windows(step);
      plan.add_slice({step}, windows_);
      for (const std::size_t array : strips_.arrays) used_bytes_[array] += windows_[array].region.row_bytes;
    }
    return plan;
  }

 private:
  /// Each step's windows get offsets of their own in an imaginary array, so that no step inherits one.
  MemoryNeed set_windows(const Interval& positions) {
    LockstepSpec::Step step = strips_.measure(positions);
    overflow_ = std::move(step.overflow);
    for (std::size_t index = 0; index < strips_.arrays.size(); ++index) {
      const std::size_t array = strips_.arrays[index];
      const std::uint64_t bytes = step.bytes[index];
      windows_[array] = {{used_bytes_[array], bytes},
                         budget_.padded(std::max<std::uint64_t>(bytes, 1) + 2 * spec_.margin_bytes)};
    }
    MemoryNeed need;
    for (const Window& window : windows_) need.add(window.device_bytes);
    return need;
  }

  bool fits(const Interval& positions, std::uint64_t step_bytes) {
    set_windows(positions);
    return overflow_.empty() && limits_.admits(windows_, step_bytes);
  }

  /// Leaves room for a second step, so that transfers overlap with kernels. Each step is packed in the host's
  /// memory, so it is also no larger than streaming needs. Refuses if no step fits.
  std::uint64_t choose_step_bytes() {
    const std::uint64_t shared_bytes = set_windows({0, 0}).total_bytes;
    const Interval largest{strips_.largest_position, strips_.largest_position + 1};
    const MemoryNeed smallest = set_windows(largest);
    if (!fits(largest, budget_.free_bytes())) refuse_smallest(smallest);
    const std::uint64_t enough_bytes = std::max(4 * budget_.copied_step_bytes, budget_.streaming_step_bytes);
    return std::max(smallest.total_bytes,
                    shared_bytes + std::min((budget_.free_bytes() - shared_bytes) / 2,
                                            enough_bytes > 0 ? enough_bytes : unlimited));
  }

  /// Returns nearly the most positions that fit. Measuring a step visits every strip, so the search starts
  /// from a guess, and ends within a small share of the best length.
  std::uint64_t find_length(std::uint64_t begin, std::uint64_t guess, std::uint64_t most,
                            std::uint64_t step_bytes) {
    const auto has_room = [&](std::uint64_t length) { return fits({begin, begin + length}, step_bytes); };
    if (most == 0) return 0;
    std::uint64_t low = 1;
    std::uint64_t high = std::min(guess, most);
    while (has_room(high)) {
      if (high == most) return most;
      low = std::exchange(high, std::min(2 * high, most));
    }
    while (high - low > 1 + low / 256) {
      const std::uint64_t middle = low + (high - low) / 2;
      (has_room(middle) ? low : high) = middle;
    }
    return low;
  }

  [[noreturn]] void refuse_uncut(const std::string& reason) const {
    refuse(FindingId::does_not_fit,
           fmt::format("the strips must be cut, by {}, but {}.", reason, strips_.uncuttable),
           strips_.fix + Fix("; or raise {} and {}.", {{Option::memory}, {Option::max_alloc}}));
  }

  [[noreturn]] void refuse_smallest(const MemoryNeed& smallest) const {
    if (budget_.admits(smallest)) {
      refuse(overflow_.empty() ? FindingId::does_not_fit : FindingId::index_overflow,
             fmt::format("a launch needs at least {}, and that is beyond {}.", strips_.smallest_step,
                         overflow_.empty() ? broken_limit(spec_, windows_, budget_) : overflow_),
             overflow_.empty() ? "make a constant parameter global." : "use a kernel with wider integers.");
    }
    const auto largest = static_cast<std::size_t>(
        std::ranges::max_element(windows_, {}, &Window::device_bytes) - windows_.begin());
    const bool is_whole_array = std::ranges::count(strips_.arrays, largest) == 0;
    refuse_to_fit(
        smallest, budget_,
        fmt::format("a launch in lockstep needs {}, and the other arrays whole{}.", strips_.smallest_step,
                    is_whole_array ? fmt::format(", such as \"{}\"", spec_.arrays[largest].name) : ""),
        is_whole_array ? strips_.whole_array_fix : Fix());
  }

  const LaunchSpec& spec_;
  const LockstepSpec& strips_;
  const Budget& budget_;
  KernelWindows declared_;
  RangeSpec range_;
  RangeWindows limits_;
  /// These two belong to the positions that were measured last.
  std::vector<Window> windows_;
  std::string overflow_;
  std::vector<std::uint64_t> used_bytes_;
};

}  // namespace

Plan plan_lockstep(const LaunchSpec& spec, const LockstepSpec& strips, const Budget& budget,
                   const LockstepPart& part) {
  if (std::count(spec.global.begin(), spec.global.end(), 0) > 0) return {plan_arrays(spec), {}, budget, ""};
  return LockstepPlanner(spec, strips, budget).plan(part);
}

}  // namespace clfit::plan
