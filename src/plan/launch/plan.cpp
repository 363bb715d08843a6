#include "plan/launch/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "model/index.hpp"
#include "plan/launch/tiles.hpp"

namespace clfit::plan {
namespace {

std::size_t largest_array(const SliceNeeds& needs) {
  const auto by_bytes = [](const Window& a, const Window& b) { return a.device_bytes < b.device_bytes; };
  return std::max_element(needs.windows.begin(), needs.windows.end(), by_bytes) - needs.windows.begin();
}

std::string describe_box(const std::vector<Interval>& box) {
  std::vector<std::string> axes;
  axes.reserve(box.size());
  for (const Interval& axis : box) axes.push_back(fmt::format("{}:{}", axis.begin, axis.end));
  return fmt::format("[{}]", fmt::join(axes, ", "));
}

/// Plans with slices of whole work-groups, or of any work-items.
class KernelPlanner {
 public:
  KernelPlanner(const LaunchSpec& job, const Budget& budget, const KernelWindows& windows, bool splits_groups)
      : job_(job),
        budget_(budget),
        windows_(windows),
        slicer_(job, budget, windows, cut_rules(job, splits_groups)),
        chooser_(job, windows, slicer_),
        whole_(slicer_.needs_of(job.global)) {}

  std::optional<Plan> plan() {
    const std::vector<Extents> smallest = chooser_.smallest_tiles();
    const std::uint64_t free_bytes = budget_.free_bytes();
    MemoryNeed shared;
    for (std::size_t array = 0; array < job_.arrays.size(); ++array) {
      if (windows_.dimensions_of(array) == 0) shared.add(whole_.windows[array].device_bytes);
    }
    if (!budget_.admits(shared)) return std::nullopt;
    const std::uint64_t shared_bytes = shared.total_bytes;
    if (auto plan = plan_for_streaming(shared_bytes)) return plan;
    if (auto plan = plan_for_verifying(shared_bytes)) return plan;
    if (slicer_.admits(whole_.windows, free_bytes)) {
      if (auto plan = lay_out(smallest.front(), free_bytes)) return plan;
    }
    // Leave room for the next slice to arrive while this one runs, if that can be done.
    const std::uint64_t half_bytes = shared_bytes + (free_bytes - shared_bytes) / 2;
    for (const std::uint64_t room_bytes : {half_bytes, free_bytes}) {
      const std::optional<Extents> tile =
          slicer_.rules().ragged_dimension ? std::nullopt : chooser_.cheapest(room_bytes);
      if (auto plan = tile ? lay_out(*tile, room_bytes) : std::nullopt) return plan;
    }
    for (const Extents& tile : smallest) {
      if (auto plan = slicer_.seems_separable(tile) ? lay_out(tile, half_bytes) : std::nullopt) return plan;
    }
    return std::nullopt;
  }

  /// Says why plan() found nothing.
  [[noreturn]] void refuse_job() {
    // An overlap is the cause only if, but for it, some cut would fit.
    const std::vector<Extents> tiles = chooser_.smallest_tiles();
    for (const Extents& tile : tiles) {
      if (!slicer_.overlap() && !slicer_.seems_separable(tile)) slicer_.lay_out(tile, 0, empty_plan());
    }
    if (slicer_.overlap()) refuse_overlap(*slicer_.overlap());

    SliceNeeds least = whole_;
    for (const Extents& tile : tiles) {
      if (!slicer_.seems_separable(tile)) continue;
      SliceNeeds needs = slicer_.needs_of(tile);
      if (needs.footprint.total_bytes < least.footprint.total_bytes) least = std::move(needs);
    }
    refuse_size(least);
  }

 private:
  /// Slices smaller than the limits ask for, so that uploads, kernels and downloads overlap all the way
  /// through.
  std::optional<Plan> plan_for_streaming(std::uint64_t shared_bytes) {
    constexpr std::uint64_t steps_in_flight = 4;
    // Fewer work-items than this would leave a large GPU partly idle.
    constexpr std::uint64_t least_items = std::uint64_t{1} << 18U;
    const std::uint64_t step_bytes =
        std::min(budget_.streaming_step_bytes, (budget_.free_bytes() - shared_bytes) / steps_in_flight);
    // Whether a rebased kernel can be cut at all depends on its scalars, so that is done only at need.
    const bool may_stay_whole =
        job_.rebased || whole_.footprint.total_bytes - shared_bytes < steps_in_flight * step_bytes;
    if (step_bytes == 0 || job_.margin_bytes > 0 ||
        (may_stay_whole && slicer_.admits(whole_.windows, budget_.free_bytes())))
      return std::nullopt;
    const std::optional<Extents> tile =
        slicer_.rules().ragged_dimension ? std::nullopt : chooser_.cheapest(shared_bytes + step_bytes);
    if (!tile || (*tile)[0] * (*tile)[1] * (*tile)[2] < least_items ||
        chooser_.moved_bytes(*tile) > 1.1 * chooser_.moved_bytes(job_.global))
      return std::nullopt;
    return slicer_.lay_out(*tile, shared_bytes + step_bytes, empty_plan(true));
  }

  /// Verification holds several copies of a step's windows in the host's memory, so its steps are small. Each
  /// also lays out surroundings that grow with the arrays, which limits their number.
  std::optional<Plan> plan_for_verifying(std::uint64_t shared_bytes) {
    constexpr std::uint64_t most_steps = 128;
    const std::uint64_t window_bytes = whole_.footprint.total_bytes - shared_bytes;
    const std::uint64_t step_bytes =
        std::max(8_MiB, window_bytes / most_steps) + 2 * job_.margin_bytes * job_.arrays.size();
    const std::uint64_t room_bytes = shared_bytes + step_bytes;
    if (job_.margin_bytes == 0 || window_bytes <= step_bytes || room_bytes > budget_.free_bytes() / 2)
      return std::nullopt;
    if (!slicer_.rules().ragged_dimension) {
      const std::optional<Extents> tile = chooser_.cheapest(room_bytes);
      return tile ? lay_out(*tile, room_bytes) : std::nullopt;
    }
    for (const Extents& tile : chooser_.smallest_tiles()) {
      if (tile[*slicer_.rules().ragged_dimension] < job_.global[*slicer_.rules().ragged_dimension] &&
          slicer_.seems_separable(tile))
        return lay_out(tile, room_bytes);
    }
    return std::nullopt;
  }

  std::optional<Plan> lay_out(const Extents& tile, std::uint64_t room_bytes) {
    if (job_.margin_bytes > 0) {
      if (auto plan = slicer_.lay_out(chooser_.subdivided(tile), room_bytes, empty_plan())) return plan;
    }
    return slicer_.lay_out(tile, room_bytes, empty_plan());
  }

  [[nodiscard]] Plan empty_plan(bool cuts_for_speed = false) const {
    Plan plan(plan_arrays(job_), axes_of(job_), budget_, cut_reason(cuts_for_speed));
    if (job_.rebased) plan.cut_only_at_need();
    return plan;
  }

  [[nodiscard]] std::string cut_reason(bool cuts_for_speed = false) const {
    std::string reason =
        job_.arrays.empty()
            ? ""
            : broken_limits(whole_.footprint, job_.arrays[largest_array(whole_)].name, budget_);
    for (std::size_t array = 0; array < job_.arrays.size() && reason.empty(); ++array) {
      const KernelArray& described = job_.arrays[array];
      if (whole_.windows[array].device_bytes > described.max_bytes)
        reason = described.max_bytes_reason + " for " + described.name;
    }
    for (std::size_t d = 0; d < 3 && reason.empty(); ++d) {
      if (job_.most_items(d) < job_.global[d]) reason = "the 32-bit ids of a rebased kernel";
    }
    if (!reason.empty()) return reason;
    return job_.margin_bytes > 0 ? "verification, which looks at the seams"
           : cuts_for_speed      ? "choice, so that transfers and kernels overlap"
                                 : "";
  }

  [[noreturn]] void refuse_overlap(const Overlap& overlap) const {
    const KernelArray& array = job_.arrays[overlap.array];
    const bool is_flat = array.window.size() == 1 && std::popcount(dimensions_used(array.window)) > 1;
    refuse(
        FindingId::overlapping_writes,
        fmt::format(
            "the job must be cut, by {}, but with the window {} one slice would write {}{} and another {}{}.",
            cut_reason(), describe_window(array.name, array.window), array.name,
            describe_box(overlap.first_box), array.name, describe_box(overlap.second_box)),
        fmt::format("narrow the window to what each work-item writes; or, if work-items do share elements, "
                    "pass \"{}\" "
                    "whole, so that it stays on the device ({}).{}",
                    array.name, format_bytes(array.size_bytes()),
                    is_flat
                        ? " If the range is wider than a row and the kernel checks its ids, give the window "
                          "in whole rows, as width*y:width*y+width."
                        : ""));
  }

  [[noreturn]] void refuse_size(const SliceNeeds& least) const {
    std::string kept_whole;
    for (const std::string& reason : slicer_.rules().uncuttable) {
      if (!reason.empty()) kept_whole = fmt::format(" The range cannot be cut further: {}.", reason);
    }
    for (std::size_t array = 0; array < job_.arrays.size(); ++array) {
      const KernelArray& described = job_.arrays[array];
      if (least.windows[array].device_bytes <= described.max_bytes) continue;
      refuse(FindingId::does_not_fit,
             fmt::format("even the smallest slice needs {} bytes of {}, above {} of {} bytes.{}",
                         least.windows[array].device_bytes, describe_window(described.name, described.window),
                         described.max_bytes_reason, described.max_bytes, kept_whole),
             "give the array a narrower window, or make a constant parameter global.");
    }
    if (budget_.admits(least.footprint)) refuse_kernel_step_count();
    const std::size_t largest = largest_array(least);
    const KernelArray& array = job_.arrays[largest];
    const std::string window = describe_window(array.name, array.window);
    const std::uint64_t bytes = least.windows[largest].device_bytes;
    if (is_whole(array.window)) {
      refuse_to_fit(least.footprint, budget_,
                    fmt::format("\"{}\" is passed whole, so all its {} bytes must be on the device.{}",
                                array.name, array.size_bytes(), kept_whole),
                    fmt::format("give \"{0}\" a window, such as {0}[x]", array.name));
    }
    const bool has_columns =
        array.window.size() > 1 && dimensions_used(std::span(array.window).subspan(1)) != 0;
    refuse_to_fit(
        least.footprint, budget_,
        fmt::format("the window {} takes {} bytes even in the smallest slice.{}", window, bytes, kept_whole),
        has_columns && !job_.rebased ? "use --rebase, which packs columns tight: with true ids a window "
                                       "spans its first to its last byte"
        : job_.may_split_groups      ? ""
                                     : "use a smaller local size");
  }

  const LaunchSpec& job_;
  const Budget& budget_;
  const KernelWindows& windows_;
  KernelSlicer slicer_;
  TileChooser chooser_;
  SliceNeeds whole_;
};

}  // namespace

std::vector<Array> plan_arrays(const LaunchSpec& job) {
  std::vector<Array> arrays;
  arrays.reserve(job.arrays.size());
  for (const KernelArray& array : job.arrays)
    arrays.push_back({array.name, array.access, array.element_bytes, job.rebased, true});
  return arrays;
}

std::array<std::string, 3> axes_of(const LaunchSpec& job) {
  std::array<std::string, 3> axes;
  for (std::size_t d = 0; d < job.dimensions; ++d) axes.at(d) = dimension_names.at(d);
  return axes;
}

Plan plan_kernel(const LaunchSpec& job, const Budget& budget) {
  if (std::count(job.global.begin(), job.global.end(), 0) > 0) return {plan_arrays(job), {}, budget, ""};
  const KernelWindows windows(job, budget);
  // Verification wants seams even in a range of one group.
  if (job.may_split_groups && job.margin_bytes == 0) {
    if (auto plan = KernelPlanner(job, budget, windows, false).plan()) return std::move(*plan);
  }
  KernelPlanner planner(job, budget, windows, job.may_split_groups);
  if (auto plan = planner.plan()) return std::move(*plan);
  planner.refuse_job();
}

}  // namespace clfit::plan
