#include "plan/inferred/parts.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <span>

#include "base/arithmetic.hpp"
#include "base/region_overlap.hpp"

namespace clfit::plan {
namespace {

/// Beyond this many parts, the time to join them would grow with the square of a kernel's size.
constexpr std::size_t most_apart = 64;

/// Whether leaving a gap out saves too little to pay for a rectangular copy and for translating addresses.
bool is_small_gap(std::uint64_t gap_bytes, std::uint64_t held_bytes, const PartRules& rules) {
  return gap_bytes == 0 || (!rules.is_exact && (gap_bytes < 64 || gap_bytes <= held_bytes / 32));
}

Region run_of(const Interval& bytes) { return {bytes.begin, bytes.size()}; }

/// Appends the bytes of `region` that lie in `bounds`.
void append_clipped(const Region& region, const Interval& bounds, std::vector<Region>& regions) {
  const Interval kept = region.span().within(bounds);
  if (kept.empty()) return;
  if (region.contiguous()) return regions.push_back(run_of(kept));
  const std::uint64_t pitch_bytes = region.outer_pitch_bytes();
  const std::uint64_t entry_bytes = region.outer_entry(0).span_bytes();
  const std::uint64_t end_bytes = kept.end - region.offset_bytes;
  const Interval whole{divide_up(kept.begin - region.offset_bytes, pitch_bytes),
                       end_bytes < entry_bytes ? 0 : (end_bytes - entry_bytes) / pitch_bytes + 1};
  if (whole.begin > 0) append_clipped(region.outer_entry(whole.begin - 1), bounds, regions);
  if (!whole.empty()) regions.push_back(region.outer_entry(whole.begin).repeated(whole.size(), pitch_bytes));
  if (whole.end >= whole.begin && whole.end < region.outer_count())
    append_clipped(region.outer_entry(whole.end), bounds, regions);
}

/// Widens a region to whole units, and fills the gaps that are small or are no whole number of units.
Region widened(const Region& region, const PartRules& rules) {
  if (region.contiguous()) {
    return run_of({round_down(region.offset_bytes, rules.unit_bytes),
                   std::min(round_up(region.span().end, rules.unit_bytes), rules.array_bytes)});
  }
  const std::uint64_t pitch_bytes = region.outer_pitch_bytes();
  const Region entry = widened(region.outer_entry(0), rules);
  const Region result = entry.repeated(region.outer_count(), pitch_bytes);
  const bool keeps_gaps =
      rules.packs && pitch_bytes % rules.unit_bytes == 0 && entry.span_bytes() <= pitch_bytes &&
      result.span().end <= rules.array_bytes &&
      !(entry.contiguous() && is_small_gap(pitch_bytes - entry.row_bytes, entry.row_bytes, rules));
  return keeps_gaps ? result : widened(run_of(region.span()), rules);
}

Region cover_of(const Region& one, const Region& other, std::uint64_t array_bytes);

/// The smaller of the two regions with this outer pitch that hold both, if there is one. `first` does not
/// start after `second`.
std::optional<Region> cover_at_pitch(const Region& first, const Region& second, std::uint64_t pitch_bytes,
                                     std::uint64_t array_bytes) {
  const auto entry_of = [&](const Region& region) {
    return region.outer_pitch_bytes() == pitch_bytes ? region.outer_entry(0) : region;
  };
  const auto count_of = [&](const Region& region) {
    return region.outer_pitch_bytes() == pitch_bytes ? region.outer_count() : 1;
  };
  std::optional<Region> best;
  if (std::max(entry_of(first).span_bytes(), entry_of(second).span_bytes()) >= pitch_bytes) return best;
  const std::uint64_t entries_between = (second.offset_bytes - first.offset_bytes) / pitch_bytes;
  for (const std::uint64_t shift : {entries_between, entries_between + 1}) {
    Region moved = entry_of(first);
    moved.offset_bytes += shift * pitch_bytes;
    Region entry = cover_of(moved, entry_of(second), unlimited);
    const std::uint64_t count = std::max(count_of(first), shift + count_of(second));
    if (entry.span_bytes() > pitch_bytes || entry.offset_bytes < shift * pitch_bytes ||
        !entry.can_repeat(count, pitch_bytes))
      continue;
    entry.offset_bytes -= shift * pitch_bytes;
    const Region cover = entry.repeated(count, pitch_bytes);
    if (cover.span().end <= array_bytes && (!best || cover.size_bytes() < best->size_bytes())) best = cover;
  }
  return best;
}

/// A small region that holds both.
Region cover_of(const Region& one, const Region& other, std::uint64_t array_bytes) {
  if (other.offset_bytes < one.offset_bytes) return cover_of(other, one, array_bytes);
  const Region span = run_of({one.offset_bytes, std::max(one.span().end, other.span().end)});
  const std::uint64_t pitch_bytes = std::max(one.outer_pitch_bytes(), other.outer_pitch_bytes());
  const std::optional<Region> cover =
      pitch_bytes > 0 ? cover_at_pitch(one, other, pitch_bytes, array_bytes) : std::nullopt;
  return cover && cover->size_bytes() < span.row_bytes ? *cover : span;
}

Part joined(const Part& one, const Part& other, const Region& cover) {
  const auto fills = [&](const Part& part) { return part.is_overwritten && part.region == cover; };
  const bool fill_together = one.is_overwritten && other.is_overwritten &&
                             !share_bytes(one.region, other.region) &&
                             cover.size_bytes() == one.region.size_bytes() + other.region.size_bytes();
  const bool reads = one.reads || other.reads;
  return {cover, reads, one.writes || other.writes, !reads && (fills(one) || fills(other) || fill_together)};
}

/// Adds a part, and joins it with those that it must not or need not be apart from.
void insert_part(Part part, const PartRules& rules, std::vector<Part>& parts) {
  for (std::size_t index = 0; index < parts.size();) {
    const Part& other = parts[index];
    const Region cover = widened(cover_of(part.region, other.region, rules.array_bytes), rules);
    const std::uint64_t apart_bytes = part.region.size_bytes() + other.region.size_bytes();
    if (!rules.packs || (parts.size() >= most_apart && index + 1 == parts.size()) ||
        is_small_gap(std::max(cover.size_bytes(), apart_bytes) - apart_bytes, apart_bytes, rules) ||
        ((part.writes || other.writes) && share_bytes(part.region, other.region))) {
      part = joined(part, other, cover);
      parts.erase(parts.begin() + static_cast<std::ptrdiff_t>(index));
      index = 0;
    } else {
      ++index;
    }
  }
  const auto offset_of = [](const Part& of) { return of.region.offset_bytes; };
  parts.insert(std::ranges::upper_bound(parts, offset_of(part), {}, offset_of), part);
}

/// Joins runs that are about equally far apart, as the planes of a lattice are, into one region. The first
/// and the last stay apart, because with them that region might leave the array.
void join_planes(const PartRules& rules, std::vector<Part>& parts) {
  const std::uint64_t pitch_bytes =
      round_down((parts.back().region.offset_bytes - parts.front().region.offset_bytes) / (parts.size() - 1),
                 rules.unit_bytes);
  Part planes = parts[1];
  for (std::size_t index = 2; index + 1 < parts.size(); ++index) {
    const std::optional<Region> cover =
        pitch_bytes > 0 && planes.region.offset_bytes <= parts[index].region.offset_bytes
            ? cover_at_pitch(planes.region, parts[index].region, pitch_bytes, rules.array_bytes)
            : std::nullopt;
    if (!cover) return;
    planes = joined(planes, parts[index], *cover);
  }
  parts.erase(parts.begin() + 1, parts.end() - 1);
  insert_part(planes, rules, parts);
}

/// Covers runs that are whole multiples of one pitch apart, as the fields of a structure of arrays are, with
/// one region. That also holds the rows between them.
std::optional<Part> joined_as_rows(std::span<const Part> runs, const PartRules& rules) {
  Part all{runs.front().region};
  std::uint64_t pitch_bytes = 0;
  std::uint64_t last_bytes = 0;
  for (const Part& run : runs) {
    if (!run.region.contiguous()) return std::nullopt;
    const auto [low, high] = std::minmax(run.region.offset_bytes, runs.front().region.offset_bytes);
    pitch_bytes = std::gcd(pitch_bytes, high - low);
    last_bytes = std::max(last_bytes, high);
    all = {{std::min(all.region.offset_bytes, low), std::max(all.region.row_bytes, run.region.row_bytes)},
           all.reads || run.reads,
           all.writes || run.writes};
  }
  if (pitch_bytes <= all.region.row_bytes) return std::nullopt;
  all.region = all.region.repeated((last_bytes - all.region.offset_bytes) / pitch_bytes + 1, pitch_bytes);
  if (all.region.span().end > rules.array_bytes) return std::nullopt;
  all.region = widened(all.region, rules);
  return all;
}

/// Joins the two neighbours that take the fewest further bytes together.
void join_nearest(const PartRules& rules, std::vector<Part>& parts) {
  std::optional<Part> best;
  auto best_first = parts.begin();
  std::uint64_t least_added_bytes = unlimited;
  for (auto first = parts.begin(); first + 1 != parts.end(); ++first) {
    const Region cover = cover_of(first[0].region, first[1].region, rules.array_bytes);
    const std::uint64_t apart_bytes = first[0].region.size_bytes() + first[1].region.size_bytes();
    const std::uint64_t added_bytes = std::max(cover.size_bytes(), apart_bytes) - apart_bytes;
    if (added_bytes >= least_added_bytes) continue;
    least_added_bytes = added_bytes;
    best = joined(first[0], first[1], cover);
    best_first = first;
  }
  parts.erase(best_first, best_first + 2);
  insert_part(best.value(), rules, parts);
}

std::uint64_t size_bytes_of(std::span<const Part> parts) {
  std::uint64_t size_bytes = 0;
  for (const Part& part : parts) size_bytes += part.region.size_bytes();
  return size_bytes;
}

/// Joins parts that are exactly the rows of one region, since a kernel finds a row sooner than one of many
/// buffers.
void join_equal_rows(const PartRules& rules, std::vector<Part>& parts) {
  std::optional<Part> rows = joined_as_rows(parts, rules);
  const auto is_row = [&](const Part& part) {
    const Part& first = parts.front();
    return part.region.row_bytes == first.region.row_bytes && part.use() == first.use();
  };
  if (!rows || rows->region.size_bytes() != size_bytes_of(parts) || !std::ranges::all_of(parts, is_row))
    return;
  rows->is_overwritten = parts.front().is_overwritten;
  parts = {*rows};
}

/// A kernel multiplies an offset by the pitch's reciprocal of 64 bits, and the gap must cover the error.
bool has_wide_enough_gaps(const Region& region) {
  if (region.contiguous()) return true;
  const Region entry = region.outer_entry(0);
  const std::uint64_t pitch_bytes = region.outer_pitch_bytes();
  const std::uint64_t error_bytes = divide_up(region.span_bytes(), UINT64_MAX / pitch_bytes) - 1;
  return entry.span_bytes() + error_bytes <= pitch_bytes && has_wide_enough_gaps(entry);
}

void fill_narrow_gaps(const PartRules& rules, std::vector<Part>& parts) {
  const auto next = [&] { return std::ranges::find_if_not(parts, has_wide_enough_gaps, &Part::region); };
  for (auto part = next(); part != parts.end(); part = next()) {
    const Part filled{widened(run_of(part->region.span()), rules), part->reads, part->writes};
    parts.erase(part);
    insert_part(filled, rules, parts);
  }
}

void join_parts(std::span<const Part> found, const PartRules& rules, std::vector<Part>& parts) {
  const std::optional<Part> rows =
      rules.packs && found.size() > rules.most_parts ? joined_as_rows(found, rules) : std::nullopt;
  if (rows && found.size() > most_apart) return parts.push_back(*rows);
  for (const Part& part : found) insert_part(part, rules, parts);
  if (parts.size() > 3) join_equal_rows(rules, parts);
  if (parts.size() <= rules.most_parts) return;
  if (parts.size() > 3) join_planes(rules, parts);
  while (parts.size() > rules.most_parts) join_nearest(rules, parts);
  if (rows && rows->region.size_bytes() <= size_bytes_of(parts)) parts = {*rows};
}

}  // namespace

void append_regions(const ByteRuns& runs, std::uint64_t array_bytes, std::vector<Region>& regions) {
  // A Region cannot start before its array, so the clipping is done further up.
  const std::int64_t shift_bytes = std::max<std::int64_t>(-runs.offset_bytes, 0);
  const auto shifted = [&](std::int64_t bytes) { return static_cast<std::uint64_t>(bytes + shift_bytes); };
  Region region{shifted(runs.offset_bytes), runs.run_bytes};
  for (const ByteRuns::Level& level : runs.levels) region = region.repeated(level.count, level.pitch_bytes);
  const auto within_array = [&](std::int64_t bytes) {
    return shifted(std::clamp<std::int64_t>(bytes, 0, static_cast<std::int64_t>(array_bytes)));
  };
  const std::size_t first = regions.size();
  append_clipped(region, {within_array(runs.begin_bytes), within_array(runs.end_bytes)}, regions);
  for (Region& clipped : std::span(regions).subspan(first)) clipped.offset_bytes -= shift_bytes;
}

void find_parts(const Footprint& footprint, const PartRules& rules, std::vector<Part>& parts) {
  parts.clear();
  std::vector<Region> regions;
  std::vector<Part> found;
  for (const SiteRuns& site : footprint) {
    regions.clear();
    if (site.is_bounded) {
      append_regions(site.runs, rules.array_bytes, regions);
    } else if (rules.array_bytes > 0) {
      regions.push_back({0, rules.array_bytes});
    }
    for (const Region& region : regions) {
      const Region held = widened(region, rules);
      const bool is_overwritten =
          site.is_bounded && site.is_certain && site.writes && !site.reads && held == region;
      found.push_back({held, site.reads, site.writes, is_overwritten});
    }
  }
  join_parts(found, rules, parts);
  fill_narrow_gaps(rules, parts);
}

}  // namespace clfit::plan
