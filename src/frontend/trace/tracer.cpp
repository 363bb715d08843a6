#include "frontend/trace/tracer.hpp"

#include <map>
#include <tuple>

#include "base/arithmetic.hpp"
#include "frontend/trace/item_tracer.hpp"

namespace clfit::trace {
namespace {

/// Picks the work-items to follow. Addresses mostly grow with ids, so the extremes lie at the corners of the
/// range, or next to where a bounds check changes its answer.
class Sampler {
 public:
  Sampler(ItemTracer& tracer, const LaunchValues& launch, Accesses& accesses, std::uint64_t step_limit)
      : tracer_(tracer), launch_(launch), accesses_(accesses), step_limit_(step_limit) {}

  void follow_corners_and_edges() {
    follow({launch_.global[0] - 1, launch_.global[1] - 1, launch_.global[2] - 1});
    const std::array edges{edges_along(0), edges_along(1), edges_along(2)};
    if (launch_.dimensions == 1) return;
    for (auto z = edges[2].rbegin(); z != edges[2].rend(); ++z) {
      for (auto y = edges[1].rbegin(); y != edges[1].rend(); ++y) {
        for (const auto& x : edges[0]) follow({x.first, y->first, z->first});
      }
    }
  }

  /// Along the diagonal, to notice holes in what the host has written.
  void follow_spread(std::uint64_t step_limit) {
    constexpr std::uint64_t sample_count = 67;
    step_limit_ = step_limit;
    for (std::uint64_t sample = 1; sample < sample_count; ++sample) {
      ItemId item = launch_.global;
      for (std::uint64_t& id : item)
        id = id / sample_count * sample + id % sample_count * sample / sample_count;
      follow(item);
    }
  }

  [[nodiscard]] std::uint64_t followed_count() const { return followed_count_; }

 private:
  [[nodiscard]] bool has_steps() const { return accesses_.steps < step_limit_; }

  std::uint64_t follow(const ItemId& item) {
    if (!has_steps()) return 0;
    ++followed_count_;
    return tracer_.trace(item, step_limit_, true);
  }

  /// Ids along dimension `d`, each with the path that it takes.
  std::map<std::uint64_t, std::uint64_t> edges_along(std::size_t d) {
    constexpr int max_edges = 4;
    const std::uint64_t count = launch_.global.at(d);
    if (count == 1) return {{0, 0}};
    // Near the origin but off it, the other ids pass both the usual bounds checks and those for a border.
    ItemId item = launch_.global;
    for (std::uint64_t& id : item) id = std::min<std::uint64_t>(id / 2, 2);
    const auto path_at = [&](std::uint64_t id) {
      item.at(d) = id;
      return follow(item);
    };
    const std::uint64_t group = std::clamp<std::uint64_t>(launch_.local.at(d), 1, count);
    std::map<std::uint64_t, std::uint64_t> paths;
    for (const std::uint64_t id : {std::uint64_t{0}, group - 1, count / 2, count - group, count - 1}) {
      if (!paths.contains(id)) paths[id] = path_at(id);
    }
    int edge_count = 0;
    for (auto high = std::prev(paths.end()); high != paths.begin() && edge_count < max_edges && has_steps();
         --high) {
      const auto low = std::prev(high);
      if (low->second == high->second || low->first + 1 == high->first) continue;
      const std::uint64_t edge = largest_where(low->first, high->first - 1,
                                               [&](std::uint64_t id) { return path_at(id) != high->second; });
      paths[edge + 1] = high->second;
      paths[edge] = path_at(edge);
      ++edge_count;
    }
    return paths;
  }

  ItemTracer& tracer_;
  const LaunchValues& launch_;
  Accesses& accesses_;
  std::uint64_t step_limit_;
  std::uint64_t followed_count_ = 0;
};

}  // namespace

Tracer::Tracer(const tree::Unit& unit, const tree::Function& kernel)
    : unit_(unit), item_tracer_(std::make_unique<ItemTracer>(unit, kernel)) {}

Tracer::~Tracer() = default;

bool Tracer::last_item_strays(const LaunchValues& launch, std::uint64_t step_limit) {
  scratch_.arrays.clear();
  scratch_.keeps_runs = false;
  scratch_.steps = 0;
  item_tracer_->start(launch, scratch_);
  item_tracer_->trace({launch.global[0] - 1, launch.global[1] - 1, launch.global[2] - 1}, step_limit, true);
  for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
    const ArrayUse& use = scratch_.arrays[index];
    const auto size_bytes = static_cast<std::int64_t>(launch.arguments[index].array_bytes);
    if (size_bytes != 0 && use.highest && (use.lowest->begin < 0 || use.highest->end > size_bytes))
      return true;
  }
  return false;
}

Accesses Tracer::find(const LaunchValues& launch, Effort effort) {
  Accesses found = find_as_given(launch, effort);
  if (!found.lacks_local_size) return found;
  // If groups of one item and a single group reach the same bytes, so does any size that the driver may
  // choose.
  LaunchValues assumed = launch;
  assumed.local = {1, 1, 1};
  const Accesses smallest = find_as_given(assumed, {effort.sample_steps});
  assumed.local = launch.global;
  Accesses largest = find_as_given(assumed, effort);
  const auto reach = [](const ArrayUse& use) {
    return std::tuple(use.reads.hull(), use.writes.hull(), use.lowest ? use.lowest->begin : 0);
  };
  largest.steps = found.steps += smallest.steps + largest.steps;
  const bool agree = !smallest.skipped_code && !largest.skipped_code &&
                     std::ranges::equal(smallest.arrays, largest.arrays, {}, reach, reach);
  return agree ? largest : found;
}

Accesses Tracer::find_as_given(const LaunchValues& launch, Effort effort) {
  Accesses sampled;
  item_tracer_->start(launch, sampled);
  Sampler sampler(*item_tracer_, launch, sampled, effort.sample_steps);
  sampler.follow_corners_and_edges();
  if (sampled.steps >= effort.sample_steps) sampled.skipped_code = true;
  if (effort.exhaustive_steps == 0 || sampler.followed_count() == 0) return sampled;

  const ItemId& global = launch.global;
  const std::uint64_t item_count = saturating_multiply(saturating_multiply(global[0], global[1]), global[2]);
  const bool seems_to_fit =
      item_count <= effort.exhaustive_steps / (sampled.steps / sampler.followed_count());
  sampler.follow_spread(sampled.steps + effort.exhaustive_steps / 4);
  if (!seems_to_fit) return sampled;

  Accesses whole;
  item_tracer_->start(launch, whole);
  for (std::uint64_t at = 0; at < item_count && whole.steps <= effort.exhaustive_steps; ++at) {
    item_tracer_->trace({at % global[0], at / global[0] % global[1], at / global[0] / global[1]},
                        effort.exhaustive_steps, false);
  }
  whole.is_exhaustive = whole.steps <= effort.exhaustive_steps;
  whole.steps = sampled.steps += whole.steps;
  return whole.is_exhaustive ? whole : sampled;
}

}  // namespace clfit::trace
