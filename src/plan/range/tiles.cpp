#include "plan/range/tiles.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace clfit::plan {
namespace {

/// Sets of dimensions, as bits: single ones, slowest first, then pairs, then all.
constexpr std::array<unsigned, 7> dimension_sets{0b100, 0b010, 0b001, 0b110, 0b101, 0b011, 0b111};

}  // namespace

TileSearch::TileSearch(RangeWindows& windows, const Box& box, const CutGoal& goal, bool is_fine)
    : windows_(windows), spec_(windows.spec()), box_(box) {
  for (std::size_t d = 0; d < 3; ++d) {
    granule_[d] =
        std::min((is_fine ? spec_.fine_granule.value_or(spec_.granule) : spec_.granule)[d], box[d].size());
    largest_[d] = even_side(d, spec_.longest[d], granule_[d]);
  }
  const auto shorten = [&](std::size_t d, std::uint64_t most_items) {
    Extents tile = largest_;
    tile[d] = even_side(d, most_items, spec_.granule[d]);
    if (tile[d] < largest_[d] && step_count(tile) <= most_steps && seems_separable({tile})) largest_ = tile;
  };
  for (std::size_t d = 3; d-- > 0;) shorten(d, goal.longest[d]);
  for (std::size_t d = 3; d-- > 0 && goal.most_weight != unlimited;) {
    const std::uint64_t layer_items = saturating_multiply(largest_[(d + 1) % 3], largest_[(d + 2) % 3]);
    if (windows.separates_outputs(d))
      shorten(d, std::max(goal.most_weight / layer_items, spec_.shortest_for_weight[d]));
  }
}

std::uint64_t TileSearch::even_side(std::size_t d, std::uint64_t most_items, std::uint64_t granule) const {
  const std::uint64_t items = box_[d].size();
  if (items <= std::max(most_items, granule)) return items;
  const std::uint64_t granules = divide_up(items, granule);
  return divide_up(granules, divide_up(granules, std::max<std::uint64_t>(most_items / granule, 1))) * granule;
}

std::uint64_t TileSearch::step_count(const Extents& tile) const {
  std::uint64_t count = 1;
  for (std::size_t d = 0; d < 3; ++d) count = saturating_multiply(count, divide_up(box_[d].size(), tile[d]));
  return count;
}

TileOverhead TileSearch::overhead(const Extents& tile) const {
  return spec_.overhead ? spec_.overhead(tile) : TileOverhead{};
}

MemoryNeed TileSearch::need(const Extents& tile) const {
  windows_.find_largest(box_, tile);
  return windows_.need(overhead(tile).scratch);
}

bool TileSearch::fits(const Extents& tile, std::uint64_t step_bytes) const {
  windows_.find_largest(box_, tile);
  return windows_.admits(windows_.found(), step_bytes, overhead(tile).scratch);
}

double TileSearch::moved_bytes(const Extents& tile) const {
  windows_.find_largest(box_, tile);
  double bytes = static_cast<double>(step_count(tile)) * overhead(tile).cost_bytes;
  for (std::size_t array = 0; array < spec_.arrays.size(); ++array) {
    // A window stays on the device for as long as the steps advance in dimensions that it does not use.
    double moves = 1;
    for (const std::size_t d : windows_.order()) {
      if (moves > 1 || (spec_.arrays[array].summary->dimensions() >> d & 1U) != 0)
        moves *= static_cast<double>(divide_up(box_[d].size(), tile[d]));
    }
    bytes += moves * static_cast<double>(windows_.found()[array].device_bytes);
  }
  return bytes;
}

double TileSearch::cost_bytes(const Extents& tile) const {
  return moved_bytes(tile) + static_cast<double>(step_count(tile)) * step_cost_bytes;
}

bool TileSearch::seems_separable(const Tiling& tiling, std::optional<Overlap>* overlap) const {
  Box corner = box_;
  for (std::size_t d = 0; d < 3; ++d) {
    const bool is_ragged = tiling.ragged_granule > 0 && d == spec_.ragged_dimension;
    corner[d].end = std::min(corner[d].end, corner[d].begin + 2 * (is_ragged ? granule_ : tiling.tile)[d]);
  }
  const auto can_move = [&](const Box&, bool) { return windows_.need().largest_bytes < unlimited; };
  if (!windows_.walk(corner, tiling, 0, can_move)) return false;
  const std::optional<Overlap> found = windows_.find_overlap();
  if (found && overlap != nullptr) *overlap = found;
  return !found;
}

void TileSearch::search(Extents tile, unsigned to_cut, std::uint64_t step_bytes,
                        std::optional<Choice>& best) const {
  const auto d = static_cast<std::size_t>(std::bit_width(to_cut)) - 1;
  const std::uint64_t granule = granule_[d];
  const std::uint64_t all_granules = divide_up(box_[d].size(), granule);
  const std::uint64_t most_granules = std::min(all_granules - 1, tile[d] / granule);
  if (!std::has_single_bit(to_cut)) {
    for (std::uint64_t granules = std::min(divide_up(all_granules, 2), most_granules); granules > 0;
         granules /= 2) {
      tile[d] = granules * granule;
      search(tile, to_cut & ~(1U << d), step_bytes, best);
    }
    return;
  }
  const auto is_admitted = [&](std::uint64_t granules) {
    tile[d] = granules * granule;
    return fits(tile, step_bytes);
  };
  if (most_granules == 0 || !is_admitted(1)) return;
  tile[d] = even_side(d, largest_where(1, most_granules, is_admitted) * granule, granule);
  const double cost = cost_bytes(tile);
  // A later choice cuts faster dimensions, or more of them, so it must be clearly better.
  if (step_count(tile) > most_steps || (best && cost > 0.9 * best->cost_bytes)) return;
  if (seems_separable({tile})) best = {tile, cost};
}

std::optional<Extents> TileSearch::cheapest(std::uint64_t step_bytes) const {
  if (spec_.ragged_dimension) return std::nullopt;
  if (fits(largest_, step_bytes)) return largest_;
  std::optional<Choice> best;
  for (const unsigned to_cut : dimension_sets) {
    // Once little is moved twice, cutting further dimensions has nothing to gain.
    if (best && !std::has_single_bit(to_cut) && moved_bytes(best->tile) < 1.25 * moved_bytes(sides_of(box_)))
      break;
    search(largest_, to_cut, step_bytes, best);
  }
  return best ? std::optional(best->tile) : std::nullopt;
}

std::vector<Tiling> TileSearch::smallest() const {
  std::vector<Tiling> tilings{{largest_}};
  for (const unsigned to_cut : dimension_sets) {
    Tiling tiling{largest_};
    bool shares_outputs = false;
    for (const std::size_t d : windows_.order()) {
      // Ragged steps follow one another along their own dimension, which would part those that share an
      // output.
      const bool is_ragged =
          d == spec_.ragged_dimension && !(shares_outputs && windows_.separates_outputs(d));
      if ((to_cut >> d & 1U) != 0 && granule_[d] < largest_[d])
        (is_ragged ? tiling.ragged_granule : tiling.tile[d]) = granule_[d];
      shares_outputs |= tiling.tile[d] < box_[d].size() && !windows_.separates_outputs(d);
    }
    for (std::size_t d = 0; d < 3; ++d) {
      while (step_count(tiling.tile) > most_steps && tiling.tile[d] < largest_[d])
        tiling.tile[d] = std::min(2 * tiling.tile[d], largest_[d]);
    }
    if (std::ranges::count(tilings, tiling) == 0) tilings.push_back(tiling);
  }
  return tilings;
}

}  // namespace clfit::plan
