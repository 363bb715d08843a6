#include "launch/grids.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace clfit::launch {
namespace {

constexpr std::uint64_t block_ids = std::uint64_t{1} << 30U;

/// A grid's extent along one dimension.
struct Stretch {
  std::uint64_t first_id;
  std::uint64_t items;
  std::uint64_t local_items;
  std::uint64_t id_base = 0;
};

/// Chooses a local size for `items` work-items that are not whole groups. Each new size costs a compilation,
/// so it is a power of two, except at the end of the range, which occurs only once.
std::uint64_t odd_local_items(std::uint64_t items, std::uint64_t local_items, bool ends_range) {
  if (!ends_range) return std::gcd(items, std::bit_floor(local_items));
  while (items % local_items != 0) --local_items;
  return local_items;
}

std::vector<Stretch> stretches_of(const plan::LaunchSpec& spec, std::size_t d, const Interval& ids,
                                  bool needs_one_grid) {
  const std::uint64_t local_items = spec.local[d];
  const std::uint64_t range_end = spec.offset[d] + spec.global[d];
  const std::uint64_t first_id = spec.rebased ? std::min(ids.begin, spec.lead_ids[d]) : ids.begin;
  const std::uint64_t rest_items = ids.size() % local_items;
  if (needs_one_grid) {
    return {{first_id, ids.size(),
             rest_items == 0 ? local_items : odd_local_items(ids.size(), local_items, ids.end == range_end)}};
  }
  const bool needs_bases = !spec.rebased && range_end > 2 * block_ids;
  const auto base_of = [&](std::uint64_t id) { return needs_bases ? round_down(id, block_ids) : 0; };
  std::vector<Stretch> stretches;
  const std::uint64_t rest_id = first_id + ids.size() - rest_items;
  for (std::uint64_t id = first_id; id < rest_id; id += stretches.back().items) {
    const std::uint64_t most_items = needs_bases ? round_down(block_ids, local_items) : unlimited;
    stretches.push_back({id, std::min(rest_id - id, most_items), local_items, base_of(id)});
  }
  if (rest_items > 0) {
    stretches.push_back({rest_id, rest_items, odd_local_items(rest_items, local_items, ids.end == range_end),
                         base_of(rest_id)});
  }
  return stretches;
}

}  // namespace

bool has_large_ids(const plan::LaunchSpec& spec) {
  return !spec.rebased &&
         std::ranges::any_of(spec.ids(), [](const Interval& ids) { return ids.end > 2 * block_ids; });
}

std::vector<PlacedGrid> grids_of(const plan::LaunchSpec& spec, const Box& ids, bool needs_one_grid) {
  if (spec.is_task) return {{{.local = {1, 1, 1}}}};
  std::vector<PlacedGrid> grids{{{.dimensions = static_cast<cl_uint>(spec.dimensions)}}};
  for (std::size_t d = 0; d < spec.dimensions; ++d) {
    std::vector<PlacedGrid> longer;
    for (const Stretch& stretch : stretches_of(spec, d, ids[d], needs_one_grid)) {
      for (PlacedGrid placed : grids) {
        placed.grid.global[d] = stretch.items;
        placed.grid.local[d] = stretch.local_items;
        placed.grid.offset[d] = stretch.first_id - stretch.id_base;
        placed.id_base[d] = stretch.id_base;
        longer.push_back(placed);
      }
    }
    grids = std::move(longer);
  }
  return grids;
}

}  // namespace clfit::launch
