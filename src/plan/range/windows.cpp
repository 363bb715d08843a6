#include "plan/range/windows.hpp"

#include <algorithm>
#include <utility>

namespace clfit::plan {

RangeWindows::RangeWindows(const RangeSpec& spec, const Budget& budget)
    : spec_(spec), budget_(budget), windows_(spec.arrays.size()) {
  for (std::size_t array = 0; array < spec.arrays.size(); ++array) {
    const AccessSummary& summary = *spec.arrays[array].summary;
    if (!is_downloaded(summary.access()) || !spec.arrays[array].needs_buffer || summary.dimensions() == 0)
      continue;
    outputs_.push_back({array});
    output_dimensions_ &= summary.dimensions();
  }
  // Steps that share a window of an output must follow one another, so that it stays on the device.
  std::ranges::sort(order_, {}, [&](std::size_t d) {
    return std::pair{separates_outputs(d), spec.walks_y_first && d < 2 ? 1 - d : d};
  });
}

std::uint64_t RangeWindows::buffer_bytes(const RangeArray& array, std::uint64_t bytes) const {
  if (!array.needs_buffer || (array.part_of && bytes == 0)) return 0;
  // Even an empty window gets a buffer, since not every driver takes a null one.
  return budget_.padded(saturating_add(std::max<std::uint64_t>(bytes, 1), 2 * array.margin_bytes));
}

void RangeWindows::find_window(std::size_t array, const Box& box) {
  const RangeArray& described = spec_.arrays[array];
  const AccessSummary& summary = *described.summary;
  const AccessSummary::Reach reach = summary.find_reach(box);
  const bool must_be_exact = described.packed || is_downloaded(summary.access());
  // Where the gaps are on the device anyway, an input moves in one piece with them.
  const std::optional<Region> runs = must_be_exact || described.margin_bytes > 0 ? reach.runs : std::nullopt;
  Window& window = windows_[array];
  const Region& region = window.region = runs ? *runs : reach.span;
  window.lead_bytes =
      described.packed ? reach.lead_bytes : region.offset_bytes % described.start_multiple_bytes;
  window.use = reach.use;
  const std::uint64_t bytes = described.packed ? region.size_bytes() : region.span_bytes();
  window.device_bytes =
      !runs && must_be_exact ? unlimited : buffer_bytes(described, window.lead_bytes + bytes);
}

void RangeWindows::find(const Box& box) {
  for (std::size_t array = 0; array < windows_.size(); ++array) find_window(array, box);
}

void RangeWindows::find_largest(const Box& box, const Extents& tile) {
  unsigned cut_dimensions = 0;
  for (std::size_t d = 0; d < 3; ++d) cut_dimensions |= tile[d] < box[d].size() ? 1U << d : 0;
  for (std::size_t array = 0; array < windows_.size(); ++array) {
    const RangeArray& described = spec_.arrays[array];
    const AccessSummary& summary = *described.summary;
    if ((summary.dimensions() & cut_dimensions) == 0) {
      find_window(array, box);
      continue;
    }
    const AccessSummary::Size size = summary.find_largest(box, tile);
    const std::uint64_t bytes =
        described.packed ? size.packed_bytes : described.start_multiple_bytes - 1 + size.span_bytes;
    windows_[array].device_bytes = buffer_bytes(described, bytes);
  }
}

void RangeWindows::shorten_to_fit(Box& box, std::size_t d, std::uint64_t granule, std::uint64_t step_bytes) {
  const Interval longest = box[d];
  const std::uint64_t most_granules = divide_up(longest.size(), granule);
  const auto fits = [&](std::uint64_t granules) {
    box[d].end = std::min(longest.begin + granules * granule, longest.end);
    find(box);
    return admits(windows_, step_bytes);
  };
  // Doubling first keeps the search near the step, which matters for a table that must be scanned.
  std::uint64_t granules = 1;
  while (2 * granules <= most_granules && fits(2 * granules)) granules *= 2;
  granules = largest_where(granules, std::min(2 * granules - 1, most_granules), fits);
  box[d].end = std::min(longest.begin + granules * granule, longest.end);
}

bool RangeWindows::note_outputs(const Box& box) {
  bool is_shared = false;
  auto owner = outputs_.begin();
  for (MovingOutput& output : outputs_) {
    const Window& window = windows_[output.array];
    const bool is_same = std::exchange(output.last_window, window) == window;
    if (window.region.row_bytes == 0 || window.use == WindowUse::only_read) continue;
    is_shared |= is_same;
    const std::size_t array = spec_.arrays[output.array].part_of.value_or(output.array);
    if (owner->array != array) owner = std::ranges::lower_bound(outputs_, array, {}, &MovingOutput::array);
    if (!is_same) owner->written.push_back({window.region, walked_.size()});
  }
  if (!outputs_.empty()) walked_.push_back(box);
  return is_shared;
}

bool RangeWindows::walk(const Box& all, const Tiling& tiling, std::uint64_t ragged_bytes,
                        const std::function<bool(const Box&, bool)>& visit) {
  for (MovingOutput& output : outputs_) {
    output.last_window = {};
    output.written.clear();
  }
  walked_.clear();
  std::array<std::size_t, 3> order = order_;
  if (tiling.ragged_granule > 0)
    std::stable_partition(order.begin(), order.end(),
                          [&](std::size_t d) { return d == spec_.ragged_dimension; });
  const auto [inner, middle, outer] = order;
  Box box;
  const auto start_at = [&](std::size_t d, std::uint64_t begin) {
    box[d] = {begin, std::min(begin + tiling.tile[d], all[d].end)};
  };
  for (start_at(outer, all[outer].begin); !box[outer].empty(); start_at(outer, box[outer].end)) {
    for (start_at(middle, all[middle].begin); !box[middle].empty(); start_at(middle, box[middle].end)) {
      for (start_at(inner, all[inner].begin); !box[inner].empty(); start_at(inner, box[inner].end)) {
        if (tiling.ragged_granule > 0) shorten_to_fit(box, inner, tiling.ragged_granule, ragged_bytes);
        find(box);
        if (!visit(box, note_outputs(box))) return false;
      }
    }
  }
  return true;
}

std::optional<Overlap> RangeWindows::find_overlap() {
  for (MovingOutput& output : outputs_) {
    if (const auto steps = find_shared_bytes(std::exchange(output.written, {})))
      return Overlap{output.array, walked_[steps->first], walked_[steps->second]};
  }
  return std::nullopt;
}

MemoryNeed RangeWindows::need(MemoryNeed scratch) const {
  for (const Window& window : windows_) scratch.add(window.device_bytes);
  return scratch;
}

bool RangeWindows::admits(std::span<const Window> windows, std::uint64_t step_bytes,
                          MemoryNeed scratch) const {
  for (std::size_t array = 0; array < windows.size(); ++array) {
    if (windows[array].device_bytes > spec_.arrays[array].max_bytes) return false;
    scratch.add(windows[array].device_bytes);
  }
  return budget_.admits(scratch) && scratch.total_bytes < unlimited && scratch.total_bytes <= step_bytes;
}

std::uint64_t RangeWindows::shared_bytes() const {
  std::uint64_t bytes = 0;
  for (std::size_t array = 0; array < windows_.size(); ++array) {
    if (spec_.arrays[array].summary->dimensions() == 0)
      bytes = saturating_add(bytes, windows_[array].device_bytes);
  }
  return bytes;
}

}  // namespace clfit::plan
