// One attempt to cut a launch, with a given placement for each array.
#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "plan/inferred/windows.hpp"
#include "plan/range/cutter.hpp"

namespace clfit::plan {

/// What stays the same in all attempts to plan one request.
struct InferredJob {
  const LaunchSpec& spec;
  const InferredSpec& inferred;
  const Budget& budget;
  /// It has no pieces if the whole range is planned.
  Request request;
  std::deque<ArrayWindows> windows;
  /// The windows of the launch as one step.
  std::vector<Window> whole_windows;

  /// Whether other devices, ranks or runs may have other parts of the range.
  [[nodiscard]] bool has_other_parts() const {
    return request.only_divides || request.pieces.size() > 1 ||
           (!request.pieces.empty() && request.pieces.front().box != spec.ids());
  }
  /// The sizes of the arrays that are paged.
  [[nodiscard]] std::vector<std::uint64_t> paged_bytes(std::span<const Placement> placements) const;
};

class CutAttempt {
 public:
  struct Choices {
    std::vector<Placement> placements;
    bool packs = false;
    bool splits_groups = false;
    bool walks_y_first = false;
    /// The windows leave this much of the budget to pages.
    std::uint64_t spared_bytes = 0;
  };

  /// `job` must outlive this.
  CutAttempt(InferredJob& job, Choices choices);
  CutAttempt(const CutAttempt&) = delete;
  CutAttempt& operator=(const CutAttempt&) = delete;

  /// Returns whether the job could be cut so.
  bool cut();
  /// After a cut that succeeded, gives up the plan. It has no frames yet.
  LaunchPlan take_plan();

  // These tell why a cut failed.
  /// The array that two slices would both write.
  [[nodiscard]] std::optional<std::size_t> overlapped_array() const { return overlapped_; }
  /// The size of each array's windows in a step that did not fit.
  [[nodiscard]] std::vector<std::uint64_t> misfit_bytes() const;
  /// Looks at the steps of the smallest cuts. The result has the bytes of the launch's arrays.
  CutFailure explain();

 private:
  [[nodiscard]] RangeSpec range_spec();
  [[nodiscard]] std::vector<Array> arrays_of_plan() const;
  /// Looks at some thousands of the smallest steps, where those are many and alike, and else at none.
  CutFailure explain_by_samples();
  bool cut_range();
  bool cut_pieces();

  InferredJob& job_;
  Choices choices_;
  Budget budget_;
  std::deque<PartSummary> summaries_;
  RangeSpec range_;
  RangeWindows windows_;
  Plan plan_;
  RangeCutter cutter_;
  Box failed_box_;
  std::optional<std::size_t> overlapped_;
};

/// Describes one of the launch's arrays as a plan does.
Array inferred_plan_array(const KernelArray& array);

/// Appends what the steps write of an array and of its further parts. Each owner is `first_owner` plus the
/// step's piece.
void append_written(const Plan& plan, std::size_t array, Interval slices, std::size_t first_owner,
                    std::vector<OwnedRegion>& written);

}  // namespace clfit::plan
