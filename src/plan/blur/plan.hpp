// Plans a separable filter: strips or tiles, each with its halo.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "model/plan.hpp"
#include "plan/blur/spec.hpp"

namespace clfit::plan {

/// The pixels that a step reads, in the form of BlurAxis::halo_of().
struct BlurStep {
  Interval source_rows;
  Interval source_columns;
  /// Of the slice's halo rows, how many earlier steps have filtered.
  std::uint64_t earlier_rows = 0;
  bool is_last = true;
  bool is_fused = true;
};

/// A step's work is the rows and columns of its slice's results, and its page if there are several. Slices go
/// from left to right, then down, then on to the next page.
struct BlurPlan {
  Plan plan;
  std::vector<BlurStep> steps;
  /// Some window goes round an edge of the source, and so is not one region of it.
  bool wraps_round = false;
};

constexpr std::size_t page_of(const Box& box) { return box[2].begin; }

/// One image of a stack. Pages that are alike share a job, and so the search for their tiles.
struct BlurPage {
  const BlurSpec* job = nullptr;
  std::uint64_t offset_bytes = 0;  ///< Where it starts, in the source and in the target.
};

/// There is at least one page. `page_at` is asked only about the first and those that the request names.
BlurPlan plan_blur(std::size_t page_count, const std::function<BlurPage(std::size_t)>& page_at,
                   const Budget& budget, const Request& request = {});

}  // namespace clfit::plan
