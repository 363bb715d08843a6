#include "base/region_overlap.hpp"

#include <algorithm>
#include <span>

namespace clfit {
namespace {

/// Some bytes that a region may hold, counted from the last multiple of a pitch.
struct FoldedSpan {
  Interval bytes;
  const OwnedRegion* of = nullptr;
};

/// Tiles of a matrix have spans that overlap, but lie side by side once the offsets are taken modulo its
/// pitch. Regions that share a byte have overlapping folded spans.
std::vector<FoldedSpan> folded_spans(std::span<const OwnedRegion> regions) {
  std::uint64_t pitch_bytes = 0;
  for (const OwnedRegion& owned : regions)
    pitch_bytes = std::max(pitch_bytes, owned.region.outer_pitch_bytes());
  std::vector<FoldedSpan> spans;
  for (const OwnedRegion& owned : regions) {
    const Region& region = owned.region;
    if (pitch_bytes == 0) {
      spans.push_back({region.span(), &owned});
      continue;
    }
    const std::uint64_t begin = region.offset_bytes % pitch_bytes;
    const std::uint64_t end =
        begin + (region.outer_pitch_bytes() == pitch_bytes ? region.outer_entry(0) : region).span_bytes();
    spans.push_back({{begin, end}, &owned});
    if (end > pitch_bytes) spans.push_back({{0, end - pitch_bytes}, &owned});
  }
  std::ranges::sort(spans, {}, [](const FoldedSpan& span) { return span.bytes.begin; });
  return spans;
}

}  // namespace

bool share_bytes(const Region& one, const Region& other) {
  if (one.row_bytes == 0 || other.row_bytes == 0 || !one.span().overlaps(other.span())) return false;
  const std::uint64_t pitch_bytes = one.outer_pitch_bytes();
  if (pitch_bytes < other.outer_pitch_bytes()) return share_bytes(other, one);
  if (pitch_bytes == 0) return true;
  const bool has_same_pitch = pitch_bytes == other.outer_pitch_bytes();
  if (has_same_pitch && other.offset_bytes < one.offset_bytes) return share_bytes(other, one);
  // With equal pitches all entries interleave in the same way, so the first stands for the rest.
  const Region compared = has_same_pitch ? other.outer_entry(0) : other;
  const std::uint64_t first =
      (std::max(compared.offset_bytes, one.offset_bytes) - one.offset_bytes) / pitch_bytes;
  for (std::uint64_t entry = first; entry < one.outer_count(); ++entry) {
    const Region part = one.outer_entry(entry);
    if (part.offset_bytes >= compared.span().end) break;
    if (share_bytes(part, compared)) return true;
  }
  return false;
}

std::optional<std::pair<std::size_t, std::size_t>> find_shared_bytes(std::vector<OwnedRegion> regions) {
  const auto offset_of = [](const OwnedRegion& owned) { return owned.region.offset_bytes; };
  if (!std::ranges::is_sorted(regions, {}, offset_of)) std::ranges::sort(regions, {}, offset_of);
  std::size_t comparisons_left = 256 * regions.size() + 1'000'000;
  for (auto first = regions.begin(), last = first; first != regions.end(); first = last) {
    for (std::uint64_t end = 0; last != regions.end() && (last == first || offset_of(*last) < end); ++last)
      end = std::max(end, last->region.span().end);
    if (last - first == 1) continue;
    const std::vector<FoldedSpan> spans = folded_spans(std::span(&*first, last - first));
    for (auto one = spans.begin(); one != spans.end(); ++one) {
      for (auto other = one + 1; other != spans.end() && other->bytes.begin < one->bytes.end; ++other) {
        if (one->of->owner == other->of->owner) continue;
        if (--comparisons_left == 0 || share_bytes(one->of->region, other->of->region))
          return std::minmax(one->of->owner, other->of->owner);
      }
    }
  }
  return std::nullopt;
}

}  // namespace clfit
