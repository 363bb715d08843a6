// Cuts a box of work-items into steps that fit a budget.
#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "plan/range/tiles.hpp"

namespace clfit::plan {

/// Says why a box could not be cut.
struct CutFailure {
  /// Is set if some cut would have fitted but for this overlap.
  std::optional<Overlap> overlap;
  /// The most memory that a step of the smallest cut needs, and the size of each array's largest buffer.
  MemoryNeed least;
  std::vector<std::uint64_t> array_bytes;
};

struct LastObstacle {
  /// Is set if the finest cut failed for this overlap.
  std::optional<Overlap> overlap;
  /// The windows of the last step that did not fit.
  std::vector<Window> misfit;
};

/// Asks for steps below the limits, so that uploads, kernels and downloads overlap all the way through. It
/// starts with the windows of `box` in `windows`. With `cuts_only_at_need`, a box that fits stays whole.
CutGoal streaming_goal(RangeWindows& windows, const Box& box, bool cuts_only_at_need);

[[noreturn]] void refuse_too_many_slices();

class RangeCutter {
 public:
  /// `windows` and `plan` must outlive this. The plan has the spec's arrays, and steps that share a window of
  /// an output make one slice. Or `add_step` adds each step to the plan, while `windows` holds its windows.
  RangeCutter(RangeWindows& windows, Plan& plan, std::function<void(const Box&)> add_step = {})
      : windows_(windows), plan_(plan), add_step_(std::move(add_step)) {}

  /// Appends steps to the plan that cover `box`, which is a whole range or a piece of one. Each step fits the
  /// budget, and no two slices write the same byte. If there is no such cut, it returns false and leaves the
  /// plan as it was.
  bool cut(const Box& box, const CutGoal& goal);
  /// Explains why the last cut() failed. It looks at every step of the smallest cuts.
  CutFailure explain(const Box& box);
  /// What stood in the way of the finest cut that the last cut() tried. Unlike explain(), it takes no time.
  [[nodiscard]] const LastObstacle& last_obstacle() const { return last_obstacle_; }

 private:
  bool cut_with(const Box& box, const CutGoal& goal, bool is_fine);
  /// Appends the steps of a tiling, unless one does not fit or two overlap. Ragged steps grow up to
  /// `step_bytes`, and others may not exceed it.
  bool lay_out(const TileSearch& search, const Tiling& tiling, std::uint64_t step_bytes = unlimited);

  RangeWindows& windows_;
  Plan& plan_;
  std::function<void(const Box&)> add_step_;
  /// The last overlap that made lay_out() fail.
  std::optional<Overlap> overlap_;
  LastObstacle last_obstacle_;
  /// The pieces of a job mostly have the same sides, so the last search's tile is tried before a new search.
  Extents searched_sides_{};
  Extents searched_tile_{};
};

}  // namespace clfit::plan
