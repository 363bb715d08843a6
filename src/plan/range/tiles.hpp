// Chooses the tile: the sides of the equal steps that cover a box.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "plan/range/windows.hpp"

namespace clfit::plan {

/// Starting a step takes about as long as moving this much.
inline constexpr double step_cost_bytes = 256 * 1024;

/// Judges tiles for one box from a few of their windows, so the time does not depend on the number of steps.
class TileSearch {
 public:
  /// `windows` must outlive this, and is left holding any box. `is_fine` selects the spec's fine granule.
  TileSearch(RangeWindows& windows, const Box& box, const CutGoal& goal = {}, bool is_fine = false);

  [[nodiscard]] const Box& box() const { return box_; }
  /// The whole box, or as much of it as the spec and the goal's sides and weight allow.
  [[nodiscard]] const Extents& largest() const { return largest_; }
  /// Among the tiles that are sure to fit `step_bytes`, finds the one that moves the fewest bytes in the
  /// fewest steps. A ragged range has none.
  [[nodiscard]] std::optional<Extents> cheapest(std::uint64_t step_bytes) const;
  /// For each set of dimensions, the smallest tile that cuts just those. Fewer and slower ones come first.
  [[nodiscard]] std::vector<Tiling> smallest() const;

  [[nodiscard]] std::uint64_t step_count(const Extents& tile) const;
  [[nodiscard]] TileOverhead overhead(const Extents& tile) const;
  /// The most memory that a step needs.
  [[nodiscard]] MemoryNeed need(const Extents& tile) const;
  [[nodiscard]] bool fits(const Extents& tile, std::uint64_t step_bytes) const;
  /// The most bytes that all steps move in both directions, with the cost of their overhead.
  [[nodiscard]] double moved_bytes(const Extents& tile) const;
  /// As moved_bytes(), with the cost of starting each step.
  [[nodiscard]] double cost_bytes(const Extents& tile) const;
  /// Tests on a few neighbouring steps that windows can be moved, and that outputs do not overlap. It stores
  /// an overlap that it finds in `overlap`, if that is not null.
  [[nodiscard]] bool seems_separable(const Tiling& tiling, std::optional<Overlap>* overlap = nullptr) const;

 private:
  struct Choice {
    Extents tile;
    double cost_bytes;
  };

  /// The side that covers dimension `d` in the fewest steps of at most `most_items`, all nearly equal.
  [[nodiscard]] std::uint64_t even_side(std::size_t d, std::uint64_t most_items, std::uint64_t granule) const;
  /// Tries tiles that are smaller than the box in each dimension that has a bit in `to_cut`.
  void search(Extents tile, unsigned to_cut, std::uint64_t step_bytes, std::optional<Choice>& best) const;

  RangeWindows& windows_;
  const RangeSpec& spec_;
  Box box_;
  Extents granule_{};
  Extents largest_{};
};

}  // namespace clfit::plan
