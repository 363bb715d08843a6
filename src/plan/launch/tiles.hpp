// Chooses the shape of a launch's slices.
#pragma once

#include <optional>
#include <vector>

#include "plan/launch/slicer.hpp"

namespace clfit::plan {

class TileChooser {
 public:
  /// All three must outlive this.
  TileChooser(const LaunchSpec& job, const KernelWindows& windows, const KernelSlicer& slicer);

  /// Among the tiles that are sure to fit in `room_bytes`, the one that moves the fewest bytes in the fewest
  /// slices. Not for a ragged job.
  [[nodiscard]] std::optional<Extents> cheapest(std::uint64_t room_bytes) const;

  /// At most, in both directions together.
  [[nodiscard]] double moved_bytes(const Extents& tile) const;

  /// For each set of dimensions, the smallest tile that cuts just those; fewer and slower dimensions first.
  [[nodiscard]] std::vector<Extents> smallest_tiles() const;

  /// `tile`, made small enough to give several slices along every dimension where that is possible.
  [[nodiscard]] Extents subdivided(Extents tile) const;

 private:
  struct Choice {
    Extents tile;
    double cost_bytes;
  };

  /// The whole range, or as much of it as one launch may have.
  [[nodiscard]] Extents largest_tile() const;
  [[nodiscard]] std::vector<Window> bounds_of(const Extents& tile) const;
  /// Tries tiles that are smaller than `tile` in each dimension of `to_cut`.
  void search(Extents tile, unsigned to_cut, std::uint64_t room_bytes, std::optional<Choice>& best) const;

  const LaunchSpec& job_;
  const KernelWindows& windows_;
  const KernelSlicer& slicer_;
};

}  // namespace clfit::plan
