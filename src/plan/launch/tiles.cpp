#include "plan/launch/tiles.hpp"

#include <algorithm>
#include <bit>

#include "base/bytes.hpp"

namespace clfit::plan {
namespace {

/// Sets of dimensions, as bits: single ones, slowest first, then pairs, then all.
constexpr std::array<unsigned, 7> dimension_sets{0b100, 0b010, 0b001, 0b110, 0b101, 0b011, 0b111};

/// A slice's launch and bookkeeping take about as long as moving this much.
constexpr double slice_cost_bytes = 256_KiB;

}  // namespace

TileChooser::TileChooser(const LaunchSpec& job, const KernelWindows& windows, const KernelSlicer& slicer)
    : job_(job), windows_(windows), slicer_(slicer) {}

Extents TileChooser::largest_tile() const {
  Extents tile = job_.global;
  for (std::size_t d = 0; d < 3; ++d) {
    const std::uint64_t granule = slicer_.rules().granule[d];
    if (job_.most_items(d) < tile[d]) tile[d] = std::max(granule, round_down(job_.most_items(d), granule));
  }
  return tile;
}

std::vector<Window> TileChooser::bounds_of(const Extents& tile) const {
  std::vector<Window> bounds(job_.arrays.size());
  for (std::size_t array = 0; array < bounds.size(); ++array) {
    bounds[array].device_bytes = windows_.most_bytes(array, tile, slicer_.cut_of(tile));
  }
  return bounds;
}

double TileChooser::moved_bytes(const Extents& tile) const {
  const std::vector<Window> bounds = bounds_of(tile);
  double bytes = 0;
  for (std::size_t array = 0; array < bounds.size(); ++array) {
    // A window stays on the device for as long as the slices advance in dimensions that it does not use.
    double moves = 1;
    for (const std::size_t d : slicer_.rules().order) {
      if (moves > 1 || (windows_.dimensions_of(array) >> d & 1U) != 0) {
        moves *= static_cast<double>(divide_up(job_.global[d], tile[d]));
      }
    }
    bytes += moves * static_cast<double>(bounds[array].device_bytes);
  }
  return bytes;
}

void TileChooser::search(Extents tile, unsigned to_cut, std::uint64_t room_bytes,
                         std::optional<Choice>& best) const {
  const auto d = static_cast<std::size_t>(std::bit_width(to_cut)) - 1;
  const std::uint64_t granule = slicer_.rules().granule[d];
  const std::uint64_t all_granules = divide_up(job_.global[d], granule);
  const std::uint64_t most_granules = std::min(all_granules - 1, tile[d] / granule);
  if (!std::has_single_bit(to_cut)) {
    for (std::uint64_t granules = std::min(divide_up(all_granules, 2), most_granules); granules > 0;
         granules /= 2) {
      tile[d] = granules * granule;
      search(tile, to_cut & ~(1U << d), room_bytes, best);
    }
    return;
  }
  const std::uint64_t granules = largest_where(0, most_granules, [&](std::uint64_t count) {
    tile[d] = count * granule;
    return slicer_.admits(bounds_of(tile), room_bytes);
  });
  if (granules == 0) return;
  // As many slices, but of nearly equal size.
  tile[d] = divide_up(all_granules, divide_up(all_granules, granules)) * granule;
  const std::uint64_t slices = slicer_.slice_count(tile);
  const double cost_bytes = moved_bytes(tile) + static_cast<double>(slices) * slice_cost_bytes;
  // A later choice cuts faster dimensions, or more of them, so it must be clearly better.
  if (slices > most_kernel_steps || (best && cost_bytes > 0.9 * best->cost_bytes)) return;
  if (slicer_.seems_separable(tile)) best = {tile, cost_bytes};
}

std::optional<Extents> TileChooser::cheapest(std::uint64_t room_bytes) const {
  std::optional<Choice> best;
  for (const unsigned to_cut : dimension_sets) {
    if (to_cut >> job_.dimensions != 0) continue;
    // Once little is moved twice, cutting further dimensions has nothing to gain.
    if (best && !std::has_single_bit(to_cut) && moved_bytes(best->tile) < 1.25 * moved_bytes(job_.global))
      break;
    search(largest_tile(), to_cut, room_bytes, best);
  }
  return best ? std::optional(best->tile) : std::nullopt;
}

std::vector<Extents> TileChooser::smallest_tiles() const {
  const CutRules& rules = slicer_.rules();
  std::vector<Extents> tiles{largest_tile()};
  for (const unsigned to_cut : dimension_sets) {
    Extents tile = largest_tile();
    for (std::size_t d = 0; d < 3; ++d) {
      if ((to_cut >> d & 1U) != 0) tile[d] = rules.granule[d];
    }
    // A ragged dimension's slices grow by themselves.
    const auto count = [&] {
      Extents counted = tile;
      if (rules.ragged_dimension) counted[*rules.ragged_dimension] = job_.global[*rules.ragged_dimension];
      return slicer_.slice_count(counted);
    };
    for (std::size_t d = 0; d < 3; ++d) {
      while (count() > most_kernel_steps && tile[d] < job_.global[d])
        tile[d] = std::min(2 * tile[d], job_.global[d]);
    }
    if (std::find(tiles.begin(), tiles.end(), tile) == tiles.end()) tiles.push_back(tile);
  }
  return tiles;
}

Extents TileChooser::subdivided(Extents tile) const {
  for (std::size_t d = job_.dimensions; d-- > 0;) {
    Extents smaller = tile;
    smaller[d] = std::min(tile[d], slicer_.most_verified_items(d));
    if (slicer_.slice_count(smaller) <= most_kernel_steps && slicer_.seems_separable(smaller)) tile = smaller;
  }
  return tile;
}

}  // namespace clfit::plan
