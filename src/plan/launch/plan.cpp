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

std::string describe_block(const std::vector<Interval>& block) {
  std::vector<std::string> axes;
  axes.reserve(block.size());
  for (const Interval& axis : block) axes.push_back(fmt::format("{}:{}", axis.begin, axis.end));
  return fmt::format("[{}]", fmt::join(axes, ", "));
}

std::array<std::string, 3> axis_names(const LaunchSpec& spec) {
  std::array<std::string, 3> axes;
  for (std::size_t d = 0; d < spec.dimensions; ++d) axes.at(d) = dimension_names.at(d);
  return axes;
}

[[noreturn]] void refuse_step_count() {
  refuse(FindingId::does_not_fit, fmt::format("the job would need more than {} slices.", most_steps),
         {"raise {} and {}.", {{Option::memory}, {Option::max_alloc}}});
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
        plan_(plan_arrays(spec), axis_names(spec), budget, ""),
        cutter_(windows_, plan_) {}

  Plan plan_range() {
    windows_.find(spec_.ids());
    std::string reason = broken_limit();
    const bool is_verified = spec_.margin_bytes > 0;
    const CutGoal goal = is_verified ? verification_goal() : streaming_goal();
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
      if (budget_.admits(least)) refuse_step_count();
      refuse_to_fit(least, budget_, "the job cannot be cut any smaller.");
    }
    return std::move(plan_);
  }

 private:
  /// Asks for steps below the limits, so that uploads, kernels and downloads overlap all the way through.
  /// This and the next two functions start with the windows of the whole range in `windows_`.
  CutGoal streaming_goal() {
    constexpr std::uint64_t steps_in_flight = 4;
    // Fewer work-items than this would leave a large GPU partly idle.
    constexpr std::uint64_t least_items = std::uint64_t{1} << 18U;
    const std::uint64_t shared_bytes = windows_.shared_bytes();
    const std::uint64_t step_bytes =
        std::min(budget_.streaming_step_bytes,
                 (budget_.free_bytes() - std::min(shared_bytes, budget_.free_bytes())) / steps_in_flight);
    // Whether a rebased kernel can be cut at all depends on its scalars, so that is done only at need.
    const bool may_stay_whole =
        spec_.rebased || windows_.need().total_bytes - shared_bytes < steps_in_flight * step_bytes;
    if (step_bytes == 0 || (may_stay_whole && windows_.admits(windows_.found(), unlimited))) return {};
    const TileSearch search(windows_, spec_.ids());
    const std::optional<Extents> tile = search.cheapest(shared_bytes + step_bytes);
    if (!tile || (*tile)[0] * (*tile)[1] * (*tile)[2] < least_items ||
        search.moved_bytes(*tile) > 1.1 * search.moved_bytes(spec_.global))
      return {};
    return {.longest = *tile};
  }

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
    // Cutting into fifths misses the powers of two, where data tends to have seams of its own.
    for (std::size_t d = 0; d < 3; ++d)
      goal.longest[d] = divide_up(divide_up(spec_.global[d], range_.granule[d]), 5) * range_.granule[d];
    return goal;
  }

  /// Names the limit that the uncut launch breaks, or returns an empty string.
  [[nodiscard]] std::string broken_limit() const {
    const std::span<const Window> whole = windows_.found();
    const auto largest = std::ranges::max_element(whole, {}, &Window::device_bytes) - whole.begin();
    std::string reason =
        whole.empty() ? "" : broken_limits(windows_.need(), spec_.arrays[largest].name, budget_);
    for (std::size_t array = 0; array < whole.size() && reason.empty(); ++array) {
      const KernelArray& described = spec_.arrays[array];
      if (whole[array].device_bytes > described.max_bytes)
        reason = described.max_bytes_reason + " for " + described.name;
    }
    if (reason.empty() && std::ranges::min(range_.longest) != unlimited)
      return "the 32-bit ids of a rebased kernel";
    return reason;
  }

  [[noreturn]] void refuse_overlap(const Overlap& overlap, const std::string& reason) const {
    const KernelArray& array = spec_.arrays[overlap.array];
    const bool is_flat = array.window.size() == 1 && std::popcount(dimensions_used(array.window)) > 1;
    refuse(
        FindingId::overlapping_writes,
        fmt::format(
            "the job must be cut, by {}, but with the window {} one slice would write {}{} and another {}{}.",
            reason, describe_window(array.name, array.window), array.name,
            describe_block(overlap.first_block), array.name, describe_block(overlap.second_block)),
        fmt::format("narrow the window to what each work-item writes; or, if work-items do share elements, "
                    "pass \"{}\" whole, so that it stays on the device ({}).{}",
                    array.name, format_bytes(array.size_bytes()),
                    is_flat
                        ? " If the range is wider than a row and the kernel checks its ids, give the window "
                          "in whole rows, as width*y:width*y+width."
                        : ""));
  }

  [[noreturn]] void refuse_size(const CutFailure& failure) const {
    std::string kept_whole;
    for (const std::string& reason : uncuttable_) {
      if (!reason.empty()) kept_whole = fmt::format(" The range cannot be cut further: {}.", reason);
    }
    for (std::size_t array = 0; array < spec_.arrays.size(); ++array) {
      const KernelArray& described = spec_.arrays[array];
      if (failure.array_bytes[array] <= described.max_bytes) continue;
      refuse(FindingId::does_not_fit,
             fmt::format("even the smallest slice needs {} bytes of {}, above {} of {} bytes.{}",
                         failure.array_bytes[array], describe_window(described.name, described.window),
                         described.max_bytes_reason, described.max_bytes, kept_whole),
             "give the array a narrower window, or make a constant parameter global.");
    }
    if (budget_.admits(failure.least)) refuse_step_count();
    const std::size_t largest = std::ranges::max_element(failure.array_bytes) - failure.array_bytes.begin();
    const KernelArray& array = spec_.arrays[largest];
    if (is_whole(array.window)) {
      refuse_to_fit(failure.least, budget_,
                    fmt::format("\"{}\" is passed whole, so all its {} bytes must be on the device.{}",
                                array.name, array.size_bytes(), kept_whole),
                    fmt::format("give \"{0}\" a window, such as {0}[x]", array.name));
    }
    const bool has_columns =
        array.window.size() > 1 && dimensions_used(std::span(array.window).subspan(1)) != 0;
    refuse_to_fit(
        failure.least, budget_,
        fmt::format("the window {} takes {} bytes even in the smallest slice.{}",
                    describe_window(array.name, array.window), failure.array_bytes[largest], kept_whole),
        has_columns && !spec_.rebased ? Fix("use {}, which packs columns tight: with true ids a window "
                                            "spans its first to its last byte",
                                            {{Option::rebase}})
                                      : Fix(spec_.may_split_groups ? "" : "use a smaller local size"));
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

std::vector<Array> plan_arrays(const LaunchSpec& spec) {
  std::vector<Array> arrays;
  arrays.reserve(spec.arrays.size());
  for (const KernelArray& array : spec.arrays)
    arrays.push_back({array.name, array.access, array.element_bytes, spec.rebased, true});
  return arrays;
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
