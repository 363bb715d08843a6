#include "plan/launch/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "model/index.hpp"
#include "plan/launch/windows.hpp"
#include "plan/range/cutter.hpp"

namespace clfit::plan {
namespace {

std::string describe_block(std::span<const Interval> block) {
  std::vector<std::string> axes;
  axes.reserve(block.size());
  for (const Interval& axis : block) axes.push_back(fmt::format("{}:{}", axis.begin, axis.end));
  return fmt::format("[{}]", fmt::join(axes, ", "));
}

class KernelPlanner {
 public:
  KernelPlanner(const LaunchSpec& spec, const Budget& budget)
      : spec_(spec),
        budget_(budget),
        declared_(spec, budget),
        range_{declared_.summarize()},
        uncuttable_(set_cut_rules(spec, range_)),
        windows_(range_, budget),
        plan_(plan_arrays(spec), spec.axis_names(), budget, ""),
        cutter_(windows_, plan_) {}

  Plan plan_range() {
    windows_.find(spec_.ids());
    std::string reason = broken_limit(spec_, windows_.found(), budget_);
    if (reason.empty() && std::ranges::min(range_.longest) != unlimited)
      reason = "the 32-bit ids of a rebased kernel";
    const bool is_verified = spec_.margin_bytes > 0;
    const CutGoal goal =
        is_verified ? verification_goal() : streaming_goal(windows_, spec_.ids(), spec_.rebased);
    if (is_verified && reason.empty()) reason = "verification, which looks at the seams";
    if (!cutter_.cut(spec_.ids(), goal)) {
      const CutFailure failure = cutter_.explain(spec_.ids());
      if (failure.overlap) refuse_overlap(*failure.overlap, reason);
      refuse_size(failure);
    }
    if (reason.empty() && plan_.step_count() > 1) reason = "choice, so that transfers and kernels overlap";
    plan_.set_cut_reason(std::move(reason));
    if (spec_.rebased) plan_.cut_only_at_need();
    return std::move(plan_);
  }

  Plan plan_pieces(const Request& request) {
    for (std::size_t d = 0; d < spec_.dimensions && spec_.rebased; ++d) {
      // A rebased kernel must not get shorter rows than the first plan gave it, unless it is told.
      if (spec_.is_told_extent[d] || spec_.array_with_columns_in(d) == nullptr ||
          largest_sides(request.pieces)[d] < spec_.global[d])
        continue;
      range_.granule[d] = unlimited;
      if (range_.fine_granule) (*range_.fine_granule)[d] = unlimited;
    }
    for (std::size_t index = 0; index < request.pieces.size(); ++index) {
      const Box& box = request.pieces[index].box;
      plan_.begin_piece(index);
      if (cutter_.cut(box, {.most_weight = request.most_weight, .steps_in_flight = 1})) continue;
      const MemoryNeed least = cutter_.explain(box).least;
      if (budget_.admits(least)) refuse_too_many_slices();
      refuse_to_fit(least, budget_, "the job cannot be cut any smaller.");
    }
    return std::move(plan_);
  }

 private:
  /// Verification holds several copies of a step's windows in the host's memory, so its steps are small. Each
  /// also fills margins whose cost grows with the arrays, so there are not many.
  [[nodiscard]] CutGoal verification_goal() const {
    constexpr std::uint64_t wanted_steps = 128;
    const std::uint64_t shared_bytes = windows_.shared_bytes();
    const std::uint64_t window_bytes = windows_.need().total_bytes - shared_bytes;
    const std::uint64_t step_bytes =
        std::max(8_MiB, window_bytes / wanted_steps) + 2 * spec_.margin_bytes * spec_.arrays.size();
    CutGoal goal;
    if (window_bytes > step_bytes) goal.step_bytes = saturating_add(shared_bytes, step_bytes);
    goal.longest = verified_sides(spec_, range_.granule);
    return goal;
  }

  [[noreturn]] void refuse_overlap(const Overlap& overlap, const std::string& reason) const {
    const KernelArray& array = spec_.arrays[overlap.array];
    const auto block_in = [&](const Box& box) {
      return describe_block(declared_.summary_of(overlap.array).block_of(box));
    };
    const bool is_flat = array.window.size() == 1 && std::popcount(dimensions_used(array.window)) > 1;
    refuse(
        FindingId::overlapping_writes,
        fmt::format(
            "the job must be cut, by {}, but with the window {} one slice would write {}{} and another {}{}.",
            reason, describe_window(array.name, array.window), array.name, block_in(overlap.first_box),
            array.name, block_in(overlap.second_box)),
        fmt::format("narrow the window to what each work-item writes; or, if work-items do share elements, "
                    "pass \"{}\" whole, so that it stays on the device ({}).{}",
                    array.name, format_bytes(array.size_bytes()),
                    is_flat
                        ? " If the range is wider than a row and the kernel checks its ids, give the window "
                          "in whole rows, as width*y:width*y+width."
                        : ""));
  }

  [[noreturn]] void refuse_size(const CutFailure& failure) const {
    const std::string kept_whole = uncuttable_sentence(uncuttable_);
    refuse_array_limit(spec_, failure, kept_whole);
    if (budget_.admits(failure.least)) refuse_too_many_slices();
    const std::size_t largest = std::ranges::max_element(failure.array_bytes) - failure.array_bytes.begin();
    const KernelArray& array = spec_.arrays[largest];
    if (spec_.has_inferred_windows) {
      refuse_to_fit(failure.least, budget_,
                    fmt::format("even the smallest slice needs {} bytes of \"{}\".{}",
                                failure.array_bytes[largest], array.name, kept_whole));
    }
    if (is_whole(array.window)) {
      refuse_to_fit(failure.least, budget_,
                    fmt::format("\"{}\" is passed whole, so all its {} bytes must be on the device.{}",
                                array.name, array.size_bytes(), kept_whole),
                    fmt::format("give \"{0}\" a window, such as {0}[x]", array.name));
    }
    refuse_to_fit(
        failure.least, budget_,
        fmt::format("the window {} takes {} bytes even in the smallest slice.{}",
                    describe_window(array.name, array.window), failure.array_bytes[largest], kept_whole),
        spec_.may_split_groups ? "" : "use a smaller local size");
  }

  const LaunchSpec& spec_;
  const Budget& budget_;
  KernelWindows declared_;
  RangeSpec range_;
  std::array<std::string, 3> uncuttable_;
  RangeWindows windows_;
  Plan plan_;
  RangeCutter cutter_;
};

}  // namespace

std::string broken_limit(const LaunchSpec& spec, std::span<const Window> whole, const Budget& budget) {
  MemoryNeed need;
  for (const Window& window : whole) need.add(window.device_bytes);
  if (!budget.admits(need)) {
    const auto largest = std::ranges::max_element(whole, {}, &Window::device_bytes) - whole.begin();
    return broken_limits(need, spec.arrays[largest].name, budget);
  }
  for (std::size_t array = 0; array < whole.size(); ++array) {
    const KernelArray& described = spec.arrays[array];
    if (whole[array].device_bytes > described.max_bytes)
      return described.max_bytes_reason + " for " + described.name;
  }
  return {};
}

Extents verified_sides(const LaunchSpec& spec, const Extents& granule) {
  Extents sides;
  // Cutting into fifths misses the powers of two, where data tends to have seams of its own.
  for (std::size_t d = 0; d < 3; ++d)
    sides[d] = divide_up(divide_up(spec.global[d], granule[d]), 5) * granule[d];
  return sides;
}

std::string uncuttable_sentence(const std::array<std::string, 3>& reasons) {
  std::string sentence;
  for (const std::string& reason : reasons) {
    if (!reason.empty()) sentence = fmt::format(" The range cannot be cut further: {}.", reason);
  }
  return sentence;
}

void refuse_array_limit(const LaunchSpec& spec, const CutFailure& failure, const std::string& kept_whole) {
  for (std::size_t array = 0; array < spec.arrays.size(); ++array) {
    const KernelArray& described = spec.arrays[array];
    if (failure.array_bytes[array] <= described.max_bytes) continue;
    refuse(FindingId::does_not_fit,
           fmt::format("even the smallest slice needs {} bytes of {}, above {} of {} bytes.{}",
                       failure.array_bytes[array], describe_window(described.name, described.window),
                       described.max_bytes_reason, described.max_bytes, kept_whole),
           spec.rebased ? "give the array a narrower window, or make a constant parameter global."
                        : "make a constant parameter global, or use a smaller local size.");
  }
}

std::vector<Array> plan_arrays(const LaunchSpec& spec) {
  std::vector<Array> arrays;
  arrays.reserve(spec.arrays.size());
  for (const KernelArray& array : spec.arrays)
    arrays.push_back({array.name, array.access, array.element_bytes, spec.rebased, true});
  return arrays;
}

std::vector<Extents> granules_of(const LaunchSpec& spec) {
  RangeSpec range;
  set_cut_rules(spec, range);
  if (!range.fine_granule) return {range.granule};
  return {range.granule, *range.fine_granule};
}

std::optional<Plan> plan_steps(const LaunchSpec& spec, const Budget& budget, std::span<const Box> boxes) {
  const KernelWindows declared(spec, budget);
  const RangeSpec range{declared.summarize()};
  RangeWindows windows(range, budget);
  Plan plan(plan_arrays(spec), spec.axis_names(), budget, "");
  for (const Box& box : boxes) {
    windows.find(box);
    if (!windows.admits(windows.found(), unlimited)) return std::nullopt;
    plan.add_slice(box, windows.found());
  }
  return plan;
}

Plan plan_kernel(const LaunchSpec& spec, const Budget& budget) {
  if (std::count(spec.global.begin(), spec.global.end(), 0) > 0) return {plan_arrays(spec), {}, budget, ""};
  return KernelPlanner(spec, budget).plan_range();
}

Plan plan_kernel_pieces(const LaunchSpec& spec, const Budget& budget, const Request& request) {
  if (!request.only_divides) return KernelPlanner(spec, budget).plan_pieces(request);
  LaunchSpec unbounded = spec;
  for (KernelArray& array : unbounded.arrays) array.max_bytes = unlimited;
  const Budget any_size{unlimited, unlimited, budget.alignment_bytes};
  return KernelPlanner(unbounded, any_size).plan_pieces(request);
}

}  // namespace clfit::plan
