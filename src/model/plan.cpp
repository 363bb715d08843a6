#include "model/plan.hpp"

#include <set>
#include <utility>

namespace clfit::plan {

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

}  // namespace clfit::plan
