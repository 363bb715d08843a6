// The windows of one array, as they follow from its footprints.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "model/access_summary.hpp"
#include "plan/inferred/parts.hpp"
#include "plan/inferred/spec.hpp"
#include "plan/launch/spec.hpp"

namespace clfit::plan {

/// Remembers its last answers, since the planner asks for each part of a box in turn.
class ArrayWindows {
 public:
  /// `spec` and `inferred` must outlive this.
  ArrayWindows(const LaunchSpec& spec, const InferredSpec& inferred, std::size_t array);

  /// The result is valid until the next call.
  std::span<const Part> parts_of(const Box& box, bool packs);
  /// The bytes of those parts together.
  std::uint64_t size_bytes(const Box& box, bool packs);
  /// No box has more parts than this when it is packed.
  [[nodiscard]] std::size_t most_parts() const {
    return inferred_.packing_obstacle.empty() ? rules_.most_parts : 1;
  }
  /// One run that holds the footprint of the whole range.
  [[nodiscard]] const Part& hull() const { return hull_; }
  /// The hull as a window. It starts with the array if that costs little, so that the kernel needs no change.
  [[nodiscard]] AccessSummary::Reach whole_reach() const;
  /// The window for one of a box's parts.
  AccessSummary::Reach reach_of(const Box& box, bool packs, std::size_t part);
  /// The size of the largest window for that part, among a few tiles of `box`.
  std::uint64_t largest_bytes(const Box& box, const Extents& tile, bool packs, std::size_t part);

  // The rest judge by a few tiles from all over the range. A wrong guess costs time, and nothing else.
  /// The median size of the packed windows of tiles with these sides.
  std::uint64_t typical_bytes(const Extents& tile);
  /// The bytes that the first such tile certainly touches, or fewer.
  std::uint64_t certain_bytes(const Extents& tile);
  /// Whether every group may touch most of the hull.
  bool is_spread();
  /// Whether the windows of a few work-items take more than `room_bytes`, hold far more than those touch, and
  /// would hardly shrink with smaller slices.
  bool is_scattered(std::uint64_t room_bytes);

 private:
  [[nodiscard]] AccessSummary::Reach reach_of_run(const Part& part) const;

  const LaunchSpec& spec_;
  const InferredArray& inferred_;
  PartRules rules_;
  std::uint64_t start_multiple_bytes_;
  Part hull_;
  Footprint footprint_;
  std::optional<std::pair<Box, bool>> found_;
  std::vector<Part> parts_;
  std::optional<std::tuple<Box, Extents, bool>> measured_;
  std::array<std::uint64_t, most_parts_of_any> largest_bytes_{};
};

/// Presents one part of an array's windows to the planner of ranges.
class PartSummary : public AccessSummary {
 public:
  /// With no dimensions, the window is the array's hull. Without `windows`, it is empty.
  PartSummary(Access access, unsigned dimensions, ArrayWindows* windows, bool packs, std::size_t part)
      : AccessSummary(access, dimensions), windows_(windows), packs_(packs), part_(part) {}

  [[nodiscard]] Reach find_reach(const Box& box) const override;
  [[nodiscard]] Size find_largest(const Box& box, const Extents& tile) const override;

 private:
  ArrayWindows* windows_;
  bool packs_;
  std::size_t part_;
};

}  // namespace clfit::plan
