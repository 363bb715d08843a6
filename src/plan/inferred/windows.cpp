#include "plan/inferred/windows.hpp"

#include <algorithm>

namespace clfit::plan {
namespace {

/// Each is a fraction of each side. Some are off the diagonal, where a[x] and a[y] are far apart.
using SamplePlace = std::array<double, 3>;
constexpr std::array<SamplePlace, 7> sample_places{{{0, 0, 0},
                                                    {0.5, 0.5, 0.5},
                                                    {1, 1, 1},
                                                    {0.15, 0.85, 0.3},
                                                    {0.85, 0.15, 0.7},
                                                    {0.35, 0.7, 0.85},
                                                    {0.7, 0.35, 0.15}}};

/// Returns the tile of `box` that lies at that place, and starts where a group does.
Box tile_at(const LaunchSpec& spec, const Box& box, const Extents& tile, const SamplePlace& place) {
  Box part;
  for (std::size_t d = 0; d < 3; ++d) {
    const std::uint64_t side = std::min(tile[d], box[d].size());
    const std::uint64_t spare = box[d].size() - side;
    const std::uint64_t skipped =
        std::min(static_cast<std::uint64_t>(place[d] * static_cast<double>(spare)), spare);
    part[d].begin = box[d].begin + round_down(skipped, spec.local[d]);
    part[d].end = part[d].begin + side;
  }
  return part;
}

Extents quarter_of(const Extents& tile) {
  return {divide_up(tile[0], 4), divide_up(tile[1], 4), divide_up(tile[2], 4)};
}

}  // namespace

ArrayWindows::ArrayWindows(const LaunchSpec& spec, const InferredSpec& inferred, std::size_t array)
    : spec_(spec),
      inferred_(inferred.arrays[array]),
      rules_{spec.arrays[array].size_bytes(), inferred_.unit_bytes, false, inferred.is_verified},
      start_multiple_bytes_(spec.arrays[array].start_multiple_bytes) {
  // Each further part is a further argument.
  rules_.most_parts = 1 + std::min(inferred.spare_buffers() / spec.arrays.size(), most_parts_of_any - 1);
  if (const std::span<const Part> parts = parts_of(spec.ids(), false); !parts.empty()) hull_ = parts.front();
}

std::span<const Part> ArrayWindows::parts_of(const Box& box, bool packs) {
  rules_.packs = packs && inferred_.packing_obstacle.empty();
  if (found_ == std::pair{box, rules_.packs}) return parts_;
  if (!found_ || found_->first != box) inferred_.find(box, footprint_);
  found_ = {box, rules_.packs};
  find_parts(footprint_, rules_, parts_);
  return parts_;
}

std::uint64_t ArrayWindows::size_bytes(const Box& box, bool packs) {
  std::uint64_t bytes = 0;
  for (const Part& part : parts_of(box, packs)) bytes += part.region.size_bytes();
  return bytes;
}

std::uint64_t ArrayWindows::certain_bytes(const Extents& tile) {
  parts_of(tile_at(spec_, spec_.ids(), tile, sample_places[0]), true);
  std::uint64_t most_bytes = 0;
  for (const SiteRuns& site : footprint_) {
    if (!site.is_bounded || !site.is_certain) continue;
    std::vector<Region> regions;
    append_regions(site.runs, rules_.array_bytes, regions);
    std::uint64_t bytes = 0;
    for (const Region& region : regions) bytes += region.size_bytes();
    most_bytes = std::max(most_bytes, bytes);
  }
  return most_bytes;
}

AccessSummary::Reach ArrayWindows::reach_of_run(const Part& part) const {
  return {part.region, part.region, part.region.offset_bytes % start_multiple_bytes_, part.use()};
}

AccessSummary::Reach ArrayWindows::whole_reach() const {
  Part whole = hull_;
  if (hull_.region.offset_bytes > 0 && hull_.region.offset_bytes <= hull_.region.row_bytes / 32 &&
      !rules_.is_exact && !inferred_.spares_the_rest)
    whole = {{0, hull_.region.span().end}, hull_.reads, hull_.writes};
  return reach_of_run(whole);
}

AccessSummary::Reach ArrayWindows::reach_of(const Box& box, bool packs, std::size_t part) {
  const std::span<const Part> parts = parts_of(box, packs);
  if (part >= parts.size()) return {Region{}};
  const Region& region = parts[part].region;
  if (parts.size() == 1 && region.contiguous()) return reach_of_run(parts[part]);
  return {region, {region.offset_bytes, region.span_bytes()}, 0, parts[part].use()};
}

std::uint64_t ArrayWindows::largest_bytes(const Box& box, const Extents& tile, bool packs, std::size_t part) {
  if (measured_ == std::tuple{box, tile, packs}) return largest_bytes_.at(part);
  measured_ = {box, tile, packs};
  // The parts of one tile are kept together, since the first of one tile may be the second of another.
  std::uint64_t most_bytes = 0;
  std::uint64_t most_in_one_bytes = 0;
  largest_bytes_ = {};
  for (const SamplePlace& place : std::span(sample_places).first(4)) {
    const Box sample = tile_at(spec_, box, tile, place);
    const std::uint64_t bytes = size_bytes(sample, packs);
    for (const Part& found : parts_)
      most_in_one_bytes = std::max(most_in_one_bytes, found.region.size_bytes());
    if (bytes <= most_bytes) continue;
    most_bytes = bytes;
    largest_bytes_ = {};
    for (std::size_t index = 0; index < parts_.size(); ++index)
      largest_bytes_.at(index) = parts_[index].region.size_bytes();
  }
  *std::ranges::max_element(largest_bytes_) = most_in_one_bytes + start_multiple_bytes_ - 1;
  return largest_bytes_.at(part);
}

std::uint64_t ArrayWindows::typical_bytes(const Extents& tile) {
  std::array<std::uint64_t, sample_places.size()> sizes{};
  for (std::size_t sample = 0; sample < sizes.size(); ++sample) {
    const Box box = tile_at(spec_, spec_.ids(), tile, sample_places.at(sample));
    sizes.at(sample) = size_bytes(box, true);
  }
  std::ranges::sort(sizes);
  return sizes[sizes.size() / 2];
}

bool ArrayWindows::is_spread() {
  const std::uint64_t hull_bytes = hull_.region.row_bytes;
  return typical_bytes(spec_.local) >= hull_bytes - hull_bytes / 4 &&
         (!spec_.may_split_groups || typical_bytes(quarter_of(spec_.local)) >= hull_bytes / 2);
}

bool ArrayWindows::is_scattered(std::uint64_t room_bytes) {
  constexpr std::uint64_t least_items = 128;
  Extents tile = spec_.local;
  for (std::size_t d = 0; d < 3; ++d)
    tile[d] = std::min(tile[d] * divide_up(least_items, tile[0] * tile[1] * tile[2]), spec_.global[d]);
  const std::uint64_t bytes = typical_bytes(tile);
  return bytes > room_bytes && typical_bytes(quarter_of(tile)) > bytes / 2 && certain_bytes(tile) < bytes / 4;
}

AccessSummary::Reach PartSummary::find_reach(const Box& box) const {
  if (windows_ == nullptr) return {Region{}};
  return dimensions() == 0 ? windows_->whole_reach() : windows_->reach_of(box, packs_, part_);
}

AccessSummary::Size PartSummary::find_largest(const Box& box, const Extents& tile) const {
  const std::uint64_t bytes = windows_->largest_bytes(box, tile, packs_, part_);
  return {bytes, bytes};
}

}  // namespace clfit::plan
