#include "plan/range/cutter.hpp"

#include <algorithm>

namespace clfit::plan {

bool RangeCutter::lay_out(const TileSearch& search, const Tiling& tiling, std::uint64_t step_bytes) {
  const std::size_t first_step = plan_.step_count();
  if (search.step_count(tiling.tile) > most_steps) return false;
  if (first_step == 0) plan_.reserve(search.step_count(tiling.tile));
  const MemoryNeed scratch = search.overhead(tiling.tile).scratch;
  const auto add = [&](const Box& box, bool shares_an_output) {
    if (!windows_.admits(windows_.found(), tiling.ragged_granule > 0 ? unlimited : step_bytes, scratch))
      return false;
    if (add_step_) {
      add_step_(box);
    } else if (shares_an_output) {
      plan_.add_step(box, windows_.found());
    } else {
      plan_.add_slice(box, windows_.found());
    }
    return plan_.step_count() <= most_steps;
  };
  if (windows_.walk(search.box(), tiling, step_bytes, std::cref(add))) {
    overlap_ = windows_.find_overlap(tiling);
    if (!overlap_) return true;
  }
  plan_.truncate(first_step);
  return false;
}

bool RangeCutter::cut_with(const Box& box, const CutGoal& goal, bool is_fine) {
  const TileSearch search(windows_, box, goal, is_fine);
  overlap_.reset();
  if (lay_out(search, {search.largest()}, goal.step_bytes)) return true;
  // Any smaller tile would keep the cuts that made these steps overlap.
  if (overlap_) return false;
  const Extents sides = sides_of(box);
  if (sides == searched_sides_ && lay_out(search, {searched_tile_})) return true;

  windows_.find(box);
  const std::uint64_t shared_bytes = windows_.shared_bytes();
  const std::uint64_t free_bytes = windows_.budget().free_bytes();
  if (shared_bytes > free_bytes) return false;
  const std::uint64_t wanted_bytes =
      std::min(goal.step_bytes, shared_bytes + (free_bytes - shared_bytes) / goal.steps_in_flight);
  for (const std::uint64_t bytes : {wanted_bytes, free_bytes}) {
    const std::optional<Extents> tile = search.cheapest(bytes);
    if (!tile || !lay_out(search, {*tile})) continue;
    searched_sides_ = sides;
    searched_tile_ = *tile;
    return true;
  }
  std::vector<Tiling> tilings = search.smallest();
  // Of these, only a ragged tiling can keep its steps below the goal.
  if (goal.step_bytes != unlimited)
    std::stable_partition(tilings.begin(), tilings.end(), std::mem_fn(&Tiling::ragged_granule));
  return std::ranges::any_of(tilings, [&](const Tiling& tiling) {
    return search.seems_separable(tiling) &&
           lay_out(search, tiling, tiling.ragged_granule > 0 ? wanted_bytes : unlimited);
  });
}

bool RangeCutter::cut(const Box& box, const CutGoal& goal) {
  if (std::ranges::any_of(box, &Interval::empty)) return true;
  const auto cut_at = [&](bool is_fine) {
    return cut_with(box, goal, is_fine) || (goal != CutGoal{} && cut_with(box, {}, is_fine));
  };
  return cut_at(false) || (windows_.spec().fine_granule && cut_at(true));
}

CutFailure RangeCutter::explain(const Box& box) {
  const TileSearch search(windows_, box, {}, true);
  CutFailure failure{overlap_, {unlimited, unlimited}, std::vector<std::uint64_t>(windows_.found().size())};
  for (const Tiling& tiling : search.smallest()) {
    const bool is_separable = search.seems_separable(tiling);
    CutFailure tried{.overlap = failure.overlap,
                     .array_bytes = std::vector<std::uint64_t>(windows_.found().size())};
    const bool is_walked = windows_.walk(box, tiling, 0, [&](const Box&, bool) {
      tried.least.cover(windows_.need());
      for (std::size_t array = 0; array < tried.array_bytes.size(); ++array)
        tried.array_bytes[array] = std::max(tried.array_bytes[array], windows_.found()[array].device_bytes);
      return is_separable || windows_.admits(windows_.found(), unlimited);
    });
    if (is_separable && tried.least.total_bytes < failure.least.total_bytes) failure = std::move(tried);
    if (!is_separable && is_walked && !failure.overlap) failure.overlap = windows_.find_overlap(tiling);
    if (failure.overlap) break;
  }
  return failure;
}

}  // namespace clfit::plan
