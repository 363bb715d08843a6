#include "plan/range/cutter.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace clfit::plan {

CutGoal streaming_goal(RangeWindows& windows, const Box& box, bool cuts_only_at_need) {
  constexpr std::uint64_t steps_in_flight = 4;
  // Fewer work-items than this would leave a large GPU partly idle.
  constexpr std::uint64_t least_items = std::uint64_t{1} << 18U;
  const Budget& budget = windows.budget();
  const std::uint64_t shared_bytes = windows.shared_bytes();
  const std::uint64_t step_bytes =
      std::min(budget.streaming_step_bytes,
               (budget.free_bytes() - std::min(shared_bytes, budget.free_bytes())) / steps_in_flight);
  const bool may_stay_whole =
      cuts_only_at_need || windows.need().total_bytes - shared_bytes < steps_in_flight * step_bytes;
  if (step_bytes == 0 || (may_stay_whole && windows.admits(windows.found(), unlimited))) return {};
  const TileSearch search(windows, box);
  const std::optional<Extents> tile = search.cheapest(shared_bytes + step_bytes);
  if (!tile || (*tile)[0] * (*tile)[1] * (*tile)[2] < least_items ||
      search.moved_bytes(*tile) > 1.1 * search.moved_bytes(sides_of(box)))
    return {};
  return {.longest = *tile};
}

void refuse_too_many_slices() {
  refuse(FindingId::does_not_fit, fmt::format("the job would need more than {} slices.", most_steps),
         {"raise {} and {}.", {{Option::memory}, {Option::max_alloc}}});
}

bool RangeCutter::lay_out(const TileSearch& search, const Tiling& tiling, std::uint64_t step_bytes) {
  const std::size_t first_step = plan_.step_count();
  if (search.step_count(tiling.tile) > most_steps) return false;
  if (first_step == 0) plan_.reserve(search.step_count(tiling.tile));
  const MemoryNeed scratch = search.overhead(tiling.tile).scratch;
  const auto add = [&](const Box& box, bool shares_an_output) {
    if (!windows_.admits(windows_.found(), tiling.ragged_granule > 0 ? unlimited : step_bytes, scratch)) {
      last_obstacle_ = {std::nullopt, {windows_.found().begin(), windows_.found().end()}};
      return false;
    }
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
    last_obstacle_.overlap = overlap_ = windows_.find_overlap();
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
  if (shared_bytes > free_bytes) {
    last_obstacle_.misfit.resize(windows_.found().size());
    for (std::size_t array = 0; array < last_obstacle_.misfit.size(); ++array)
      last_obstacle_.misfit[array] =
          windows_.spec().arrays[array].summary->dimensions() == 0 ? windows_.found()[array] : Window{};
    return false;
  }
  const std::uint64_t wanted_bytes =
      std::min(goal.step_bytes, shared_bytes + (free_bytes - shared_bytes) / goal.steps_in_flight);
  // The search goes by estimates, so smaller tiles are tried where some step is larger than those.
  for (const std::uint64_t bytes : {wanted_bytes, free_bytes, shared_bytes + (free_bytes - shared_bytes) / 4,
                                    shared_bytes + (free_bytes - shared_bytes) / 32}) {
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
    return search.seems_separable(tiling, &last_obstacle_.overlap) &&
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
    if (!is_separable && is_walked && !failure.overlap) failure.overlap = windows_.find_overlap();
    if (failure.overlap) break;
  }
  return failure;
}

}  // namespace clfit::plan
