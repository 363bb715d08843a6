#include "plan/launch/slicer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/error.hpp"
#include "model/index.hpp"

namespace clfit::plan {
namespace {

using ElementBox = std::span<const Interval>;

bool is_empty(ElementBox box) {
  return std::any_of(box.begin(), box.end(), [](const Interval& axis) { return axis.empty(); });
}

bool sorts_before(ElementBox a, ElementBox b) {
  return std::lexicographical_compare(
      a.begin(), a.end(), b.begin(), b.end(), [](const Interval& one, const Interval& other) {
        return std::pair{one.begin, one.end} < std::pair{other.begin, other.end};
      });
}

/// Boxes count as apart only if the first axis along which they differ keeps them apart. For a grid of slices
/// that is exact, and it lets sorted neighbours stand for all pairs.
bool collide(ElementBox a, ElementBox b) {
  const auto [in_a, in_b] = std::mismatch(a.begin(), a.end(), b.begin());
  return in_a == a.end() || in_a->overlaps(*in_b);
}

/// `boxes` holds a box of `array` for each slice, one after another. Slices form no grid along a ragged
/// dimension, so the axes that follow `ragged_dimensions` are compared last.
std::optional<Overlap> find_overlap(const LaunchSpec& job, std::size_t array,
                                    const std::vector<Interval>& boxes, unsigned ragged_dimensions) {
  const std::vector<Subscript>& window = job.arrays[array].window;
  const std::size_t rank = job.arrays[array].shape.size();
  std::vector<std::size_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::stable_partition(axes.begin(), axes.end(), [&](std::size_t axis) {
    return axis >= window.size() || (dimensions_used({&window[axis], 1}) & ragged_dimensions) == 0;
  });
  std::vector<Interval> reordered(boxes.size());
  std::vector<ElementBox> sorted;
  sorted.reserve(boxes.size() / rank);
  for (std::size_t first = 0; first < boxes.size(); first += rank) {
    for (std::size_t place = 0; place < rank; ++place) reordered[first + place] = boxes[first + axes[place]];
    sorted.emplace_back(&reordered[first], rank);
  }
  if (!std::is_sorted(sorted.begin(), sorted.end(), sorts_before))
    std::sort(sorted.begin(), sorted.end(), sorts_before);
  const auto found = std::adjacent_find(sorted.begin(), sorted.end(), collide);
  if (found == sorted.end()) return std::nullopt;
  const auto original = [&](ElementBox box) {
    const auto first = boxes.begin() + (box.data() - reordered.data());
    return std::vector(first, first + std::ssize(box));
  };
  return Overlap{array, original(found[0]), original(found[1])};
}

}  // namespace

void refuse_kernel_step_count() {
  refuse(FindingId::does_not_fit, fmt::format("the job would need more than {} slices.", most_kernel_steps),
         "raise --memory and --max-alloc.");
}

KernelSlicer::KernelSlicer(const LaunchSpec& job, const Budget& budget, const KernelWindows& windows,
                           CutRules rules)
    : job_(job), budget_(budget), windows_(windows), rules_(std::move(rules)), boxes_(job.arrays.size()) {}

unsigned KernelSlicer::cut_of(const Extents& tile) const {
  unsigned cut = 0;
  for (std::size_t d = 0; d < 3; ++d) cut |= tile[d] < job_.global[d] ? 1U << d : 0;
  return cut;
}

std::uint64_t KernelSlicer::slice_count(const Extents& tile) const {
  std::uint64_t count = 1;
  for (std::size_t d = 0; d < 3; ++d) count = saturating_multiply(count, divide_up(job_.global[d], tile[d]));
  return count;
}

std::uint64_t KernelSlicer::most_verified_items(std::size_t dimension) const {
  const std::uint64_t granule = rules_.granule[dimension];
  // Fifths, so that the cuts miss the powers of two where data tends to have seams of its own.
  return divide_up(divide_up(job_.global[dimension], granule), 5) * granule;
}

bool KernelSlicer::is_output(std::size_t array) const {
  return is_downloaded(job_.arrays[array].access) && !job_.arrays[array].on_device &&
         windows_.dimensions_of(array) != 0;
}

bool KernelSlicer::admits(std::span<const Window> windows, std::uint64_t room_bytes) const {
  std::uint64_t total_bytes = 0;
  for (std::size_t array = 0; array < windows.size(); ++array) {
    if (windows[array].device_bytes > std::min(budget_.max_alloc_bytes, job_.arrays[array].max_bytes))
      return false;
    total_bytes = saturating_add(total_bytes, windows[array].device_bytes);
  }
  return total_bytes <= room_bytes;
}

bool KernelSlicer::find_windows(const Box& ids, unsigned cut, std::vector<Window>& windows) const {
  const IdBounds bounds(job_, ids);
  windows.resize(job_.arrays.size());
  for (std::size_t array = 0; array < windows.size(); ++array) {
    windows_.find_box(array, bounds, cut, boxes_[array]);
    const std::optional<Window> window = windows_.window_of(array, bounds, boxes_[array]);
    if (!window) return false;
    windows[array] = *window;
  }
  return true;
}

bool KernelSlicer::for_each_slice(const Extents& tile, const std::array<std::size_t, 3>& order,
                                  const std::function<bool(Box&)>& visit) const {
  const Box all = job_.ids();
  Box ids;
  const auto start_at = [&](std::size_t d, std::uint64_t begin) {
    ids[d] = {begin, std::min(begin + tile[d], all[d].end)};
  };
  const auto [inner, middle, outer] = order;
  for (start_at(outer, all[outer].begin); !ids[outer].empty(); start_at(outer, ids[outer].end)) {
    for (start_at(middle, all[middle].begin); !ids[middle].empty(); start_at(middle, ids[middle].end)) {
      for (start_at(inner, all[inner].begin); !ids[inner].empty(); start_at(inner, ids[inner].end)) {
        if (!visit(ids)) return false;
      }
    }
  }
  return true;
}

SliceNeeds KernelSlicer::needs_of(const Extents& tile) const {
  SliceNeeds needs{.windows = std::vector<Window>(job_.arrays.size())};
  std::vector<Window> windows;
  const unsigned cut = cut_of(tile);
  for_each_slice(tile, rules_.order, [&](const Box& ids) {
    MemoryNeed footprint;
    if (!find_windows(ids, cut, windows)) footprint.add(unlimited);
    for (std::size_t array = 0; array < windows.size(); ++array) {
      footprint.add(windows[array].device_bytes);
      if (windows[array].device_bytes > needs.windows[array].device_bytes)
        needs.windows[array] = windows[array];
    }
    needs.footprint.cover(footprint);
    return true;
  });
  return needs;
}

bool KernelSlicer::seems_separable(const Extents& tile) const {
  const unsigned cut = cut_of(tile);
  std::vector<Window> windows;
  Box first = job_.ids();
  for (std::size_t d = 0; d < 3; ++d) first[d].end = first[d].begin + tile[d];
  if (!find_windows(first, cut, windows)) return false;
  const std::vector<std::vector<Interval>> first_boxes = boxes_;
  // Bits of the dimensions so far: a window that uses none of them is shared by consecutive slices.
  unsigned inner_cut = 0;
  for (const std::size_t d : rules_.order) {
    if ((cut >> d & 1U) == 0) continue;
    inner_cut |= 1U << d;
    Box next = first;
    next[d] = {first[d].end, std::min(first[d].end + tile[d], job_.ids()[d].end)};
    if (!find_windows(next, cut, windows)) return false;
    for (std::size_t array = 0; array < windows.size(); ++array) {
      const bool is_shared = (windows_.dimensions_of(array) & inner_cut) == 0;
      if (!is_output(array) || is_shared || is_empty(first_boxes[array]) || is_empty(boxes_[array])) continue;
      if (collide(first_boxes[array], boxes_[array])) return false;
    }
  }
  return true;
}

void KernelSlicer::lengthen(Box& ids, std::size_t dimension, unsigned cut, std::uint64_t room_bytes) const {
  const std::uint64_t begin = ids[dimension].begin;
  const std::uint64_t last_end = job_.ids()[dimension].end;
  const std::uint64_t granule = rules_.granule[dimension];
  const std::uint64_t most_items =
      std::min({last_end - begin, job_.most_items(dimension),
                job_.margin_bytes > 0 ? most_verified_items(dimension) : unlimited});
  const std::uint64_t most_granules = divide_up(most_items, granule);
  std::vector<Window> windows;
  const auto fits = [&](std::uint64_t granules) {
    ids[dimension].end = std::min(begin + granules * granule, last_end);
    return find_windows(ids, cut, windows) && admits(windows, room_bytes);
  };
  // Doubling first keeps the search near the slice, which matters for a table that must be scanned.
  std::uint64_t granules = 1;
  while (2 * granules <= most_granules && fits(2 * granules)) granules *= 2;
  fits(largest_where(granules, std::min(2 * granules, most_granules), fits));
}

std::optional<Plan> KernelSlicer::lay_out(const Extents& tile, std::uint64_t room_bytes, Plan plan) {
  const unsigned cut = cut_of(tile);
  std::array<std::size_t, 3> order = rules_.order;
  const bool is_ragged = rules_.ragged_dimension && (cut >> *rules_.ragged_dimension & 1U) != 0;
  if (is_ragged) {
    std::stable_partition(order.begin(), order.end(),
                          [&](std::size_t d) { return d == rules_.ragged_dimension; });
  } else {
    plan.reserve(slice_count(tile));
  }
  std::vector<Window> windows;
  std::vector<std::vector<Interval>> written(job_.arrays.size());
  const bool fits = for_each_slice(tile, order, [&](Box& ids) {
    if (is_ragged) lengthen(ids, order[0], cut, room_bytes);
    if (!find_windows(ids, cut, windows) || !admits(windows, budget_.free_bytes())) return false;
    bool shares_an_output = false;
    for (std::size_t array = 0; array < windows.size(); ++array) {
      if (!is_output(array) || windows[array].region.row_bytes == 0) continue;
      if (plan.step_count() > 0 && plan.windows(plan.step_count() - 1)[array] == windows[array]) {
        shares_an_output = true;
      } else {
        written[array].insert(written[array].end(), boxes_[array].begin(), boxes_[array].end());
      }
    }
    if (shares_an_output) {
      plan.add_step(ids, windows);
    } else {
      plan.add_slice(ids, windows);
    }
    return plan.step_count() <= most_kernel_steps;
  });
  if (!fits) return std::nullopt;
  for (std::size_t array = 0; array < written.size(); ++array) {
    if (written[array].empty()) continue;
    if (auto found = find_overlap(job_, array, written[array], is_ragged ? 1U << order[0] : 0)) {
      overlap_ = std::move(found);
      return std::nullopt;
    }
  }
  return plan;
}

}  // namespace clfit::plan
