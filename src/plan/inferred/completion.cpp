#include "plan/inferred/completion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "plan/inferred/frames.hpp"

namespace clfit::plan {
namespace {

/// Fills in what the array's windows in all steps have in common.
void note_shape(const Plan& plan, std::size_t array, Placement& placement) {
  for (std::size_t step = 0; step < plan.step_count(); ++step) {
    const Window& first = plan.windows(step)[array];
    placement.starts_at_zero &= first.region.offset_bytes == first.lead_bytes;
    for (std::size_t part = 0; part <= placement.further_parts.size(); ++part) {
      const Region& region = plan.windows(step)[placement.plan_array(array, part)].region;
      if (region.row_bytes == 0) break;
      placement.part_count = std::max(placement.part_count, part + 1);
      placement.gap_levels = std::max<std::size_t>(placement.gap_levels, region.planes > 1 ? 2
                                                                         : region.rows > 1 ? 1
                                                                                           : 0);
    }
  }
}

}  // namespace

LaunchPlan completed(const InferredJob& job, LaunchPlan result) {
  Plan& plan = result.plan;
  if (const PageFrames& frames = result.frames; frames.count > 0) {
    std::uint64_t bytes = job.budget.padded(frames.count * frames.page_bytes);
    for (const std::uint64_t array_bytes : job.paged_bytes(result.placements))
      bytes += job.budget.padded(page_table_bytes(array_bytes, frames.page_bytes));
    plan.add_array({.name = "pages", .access = Access::scratch, .is_paged = true},
                   {{0, frames.count * frames.page_bytes}, bytes});
    plan.cut_only_at_need();
  }
  for (std::size_t array = 0; array < job.spec.arrays.size(); ++array)
    note_shape(plan, array, result.placements[array]);
  const std::uint64_t status_bytes = job.budget.padded(job.inferred.status_bytes);
  const bool has_host_arrays = std::ranges::any_of(job.whole_windows, &Window::device_bytes);
  if (status_bytes > 0 && has_host_arrays &&
      job.budget.admits({saturating_add(plan.needed_bytes(), status_bytes), status_bytes})) {
    result.status_array = plan.arrays().size();
    plan.add_array({"", Access::scratch}, {{0, job.inferred.status_bytes}, status_bytes}, status_bytes);
  }
  for (std::size_t array = 0; array < job.spec.arrays.size() && result.unsplittable_reason.empty(); ++array) {
    const InferredArray& inferred = job.inferred.arrays[array];
    const Placement& placement = result.placements[array];
    const bool is_shared =
        !job.spec.arrays[array].on_device
            ? placement.kind != Placement::Kind::streamed || (placement.is_whole && !inferred.is_merged)
            : job.inferred.needs_undo && result.frames.may_miss();
    if (inferred.is_written && is_shared)
      result.unsplittable_reason =
          fmt::format("several slices may write the same elements of \"{}\"", job.spec.arrays[array].name);
  }
  return result;
}

void check_finished_slices(const InferredJob& job, const Plan& whole, const Plan& plan) {
  const Box& first = job.request.pieces.front().box;
  const std::vector<Slice>& slices = whole.slices();
  const auto open = std::ranges::find_if(
      slices, [&](const Slice& slice) { return hull_of(slice.part.box, first) == slice.part.box; });
  const auto finished = static_cast<std::size_t>(open == slices.end() ? 0 : open - slices.begin());
  std::uint64_t items = 0;
  for (const Piece& piece : job.request.pieces) items += volume_of(piece.box);
  for (std::size_t array = 0; array < job.spec.arrays.size() && items < volume_of(job.spec.ids()); ++array) {
    if (job.spec.arrays[array].access != Access::write || job.spec.arrays[array].on_device) continue;
    std::vector<OwnedRegion> written;
    append_written(whole, array, {0, finished}, 0, written);
    append_written(plan, array, {0, plan.slices().size()}, 1, written);
    if (!find_shared_bytes(std::move(written))) continue;
    refuse(FindingId::does_not_fit,
           fmt::format("with less memory, the rest of the job would overwrite finished parts of \"{}\".",
                       job.spec.arrays[array].name),
           {"run it again with a lower {}.", {{Option::memory}}});
  }
}

}  // namespace clfit::plan
