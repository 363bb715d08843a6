#include "model/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace clfit::plan {
namespace {

std::string describe_region(const Array& array, const Region& region) {
  const std::uint64_t first = region.offset_bytes / array.element_bytes;
  std::string text = fmt::format("[{}:{}]", first, first + region.row_bytes / array.element_bytes);
  if (region.rows > 1)
    text += fmt::format(" x {} every {}", region.rows, region.row_pitch_bytes / array.element_bytes);
  if (region.planes > 1)
    text += fmt::format(" x {} every {}", region.planes, region.plane_pitch_bytes / array.element_bytes);
  return text;
}

std::string describe_movement(const Plan& plan, std::size_t step, std::size_t array) {
  constexpr std::array names{"in", "out", "out", "in and out", "scratch"};
  const Window& window = plan.windows(step)[array];
  std::string text = names.at(static_cast<std::size_t>(plan.arrays()[array].access));
  if (plan.arrays()[array].is_paged && window.device_bytes == 0) return text + ", in pages";
  if (plan.arrays()[array].access == Access::update && window.use != WindowUse::as_array)
    text = window.use == WindowUse::only_read ? "in" : "out";
  if (window.device_bytes == 0) return text + ", a device array";
  if (plan.inherits(step, array)) return text + ", already there";
  return window.kept ? text + ", kept" : text;
}

void describe_windows(const Plan& plan, std::size_t step, std::string& text) {
  std::size_t name_width = 0;
  for (const Array& array : plan.arrays()) name_width = std::max(name_width, array.name.size());
  for (std::size_t index = 0; index < plan.arrays().size(); ++index) {
    const Array& array = plan.arrays()[index];
    const Window& window = plan.windows(step)[index];
    if (array.name.empty() || (window.device_bytes == 0 && window.region.row_bytes == 0)) continue;
    fmt::format_to(std::back_inserter(text), "    {:<{}}  {:<24} {:>10}  {}\n", array.name, name_width,
                   describe_region(array, window.region), format_bytes(window.device_bytes),
                   describe_movement(plan, step, index));
  }
}

}  // namespace

Plan::Plan(std::vector<Array> arrays, std::array<std::string, 3> axes, const Budget& budget,
           std::string cut_reason)
    : arrays_(std::move(arrays)),
      axes_(std::move(axes)),
      budget_(budget),
      cut_reason_(std::move(cut_reason)) {}

void Plan::reserve(std::size_t step_count) {
  slices_.reserve(step_count);
  boxes_.reserve(step_count);
  windows_.reserve(step_count * arrays_.size());
}

void Plan::add_slice(const Box& box, std::span<const Window> windows) {
  slices_.push_back({{step_count(), step_count()}, {box}, piece_});
  add_step(box, windows);
}

void Plan::add_step(const Box& box, std::span<const Window> windows) {
  boxes_.push_back(box);
  windows_.insert(windows_.end(), windows.begin(), windows.end());
  slices_.back().steps.end = step_count();
  last_part().box = hull_of(last_part().box, box);
  last_part().weight = volume_of(last_part().box);
}

void Plan::add_array(Array array, Window window, std::uint64_t step_bytes) {
  std::vector<Window> longer;
  longer.reserve(windows_.size() + step_count());
  for (std::size_t step = 0; step < step_count(); ++step) {
    std::ranges::copy(windows(step), std::back_inserter(longer));
    longer.push_back(window);
    window.region.offset_bytes += step_bytes;
  }
  windows_ = std::move(longer);
  arrays_.push_back(std::move(array));
}

void Plan::truncate(std::size_t step_count) {
  while (!slices_.empty() && slices_.back().steps.begin >= step_count) slices_.pop_back();
  boxes_.resize(step_count);
  windows_.resize(step_count * arrays_.size());
}

std::uint64_t Plan::fresh_bytes(std::size_t array) const {
  std::uint64_t bytes = 0;
  for (std::size_t step = 0; step < step_count(); ++step) {
    if (!inherits(step, array)) bytes = saturating_add(bytes, windows(step)[array].device_bytes);
  }
  return bytes;
}

std::uint64_t Plan::kept_bytes() const {
  std::set<std::pair<std::size_t, Region>> seen;
  std::uint64_t bytes = 0;
  for (std::size_t index = 0; index < windows_.size(); ++index) {
    const Window& window = windows_[index];
    if (window.kept && seen.emplace(index % arrays_.size(), window.region).second)
      bytes += window.device_bytes;
  }
  return bytes;
}

std::uint64_t Plan::needed_bytes(std::size_t step_depth) const {
  std::uint64_t most_bytes = 0;
  for (std::size_t first = 0; first < step_count(); ++first) {
    std::uint64_t bytes = 0;
    for (std::size_t step = first; step < std::min(first + step_depth, step_count()); ++step) {
      for (std::size_t array = 0; array < arrays_.size(); ++array) {
        const Window& window = windows(step)[array];
        if (!window.kept && (step == first || !inherits(step, array))) bytes += window.device_bytes;
      }
    }
    most_bytes = std::max(most_bytes, bytes);
  }
  return kept_bytes() + most_bytes;
}

Box hull_of(const Box& one, const Box& other) {
  Box hull;
  for (std::size_t axis = 0; axis < hull.size(); ++axis)
    hull[axis] = {std::min(one[axis].begin, other[axis].begin), std::max(one[axis].end, other[axis].end)};
  return hull;
}

std::uint64_t volume_of(const Box& box) {
  std::uint64_t product = 1;
  for (const Interval& side : box)
    product = saturating_multiply(product, std::max<std::uint64_t>(side.size(), 1));
  return product;
}

Extents largest_sides(std::span<const Piece> pieces) {
  Extents sides{};
  for (const Piece& piece : pieces) {
    for (std::size_t axis = 0; axis < sides.size(); ++axis)
      sides[axis] = std::max(sides[axis], piece.box[axis].size());
  }
  return sides;
}

std::string describe_box(const Plan& plan, const Box& box) {
  std::vector<std::string> sides;
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    if (plan.axes()[axis].empty()) continue;
    sides.push_back(fmt::format("{} {}:{}", plan.axes()[axis], box[axis].begin, box[axis].end));
  }
  return fmt::format("{}", fmt::join(sides, ", "));
}

std::string describe(const Plan& plan) {
  std::string text = counted(plan.slices().size(), "slice");
  if (plan.step_count() > plan.slices().size()) text += " in " + counted(plan.step_count(), "step");
  text +=
      plan.cut_reason().empty() ? ": the job fits the limits.\n" : ", cut by " + plan.cut_reason() + ".\n";
  const auto out = std::back_inserter(text);
  fmt::format_to(out, "The largest step needs {} bytes of the {} budget. Windows are in elements.\n",
                 plan.needed_bytes(), format_bytes(plan.budget().memory_bytes));
  if (plan.budget().is_large_copy(plan.needed_bytes()) && !plan.is_cut_only_at_need()) {
    fmt::format_to(out, "If the run copies large windows in the host's memory, it cuts them to about {}.\n",
                   format_bytes(plan.budget().copied_step_bytes));
  }
  for (std::size_t slice = 0; slice < plan.slices().size(); ++slice) {
    const Interval steps = plan.slices()[slice].steps;
    for (std::uint64_t step = steps.begin; step < steps.end; ++step) {
      std::uint64_t bytes = 0;
      for (const Window& window : plan.windows(step)) bytes += window.device_bytes;
      const std::string part = steps.size() > 1 ? fmt::format(", step {}", step - steps.begin) : "";
      fmt::format_to(out, "slice {}{}: {}; {} bytes\n", slice, part, describe_box(plan, plan.box(step)),
                     bytes);
      describe_windows(plan, step, text);
    }
  }
  return text;
}

}  // namespace clfit::plan
