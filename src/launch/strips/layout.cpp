#include "launch/strips/layout.hpp"

#include <algorithm>
#include <memory>

namespace clfit::launch {
namespace {

/// Calls visit(strip, its offset in the host's memory, its bytes counted from `bytes.begin`) for each strip
/// that has something within `bytes` of the packed array.
template <class Visitor>
void for_each_strip_within(const PackedStrips& packed, std::uint64_t record_bytes, const Interval& bytes,
                           Visitor visit) {
  const auto first_bound = static_cast<std::size_t>(
      std::ranges::upper_bound(packed.bounds, bytes.begin / record_bytes) - packed.bounds.begin());
  for (std::size_t strip = first_bound / 2; strip < packed.parts.size(); ++strip) {
    const Interval place = packed.place_of(strip);
    const std::uint64_t start_bytes = place.begin * record_bytes;
    if (start_bytes >= bytes.end) return;
    const Interval shared = bytes.within({start_bytes, place.end * record_bytes});
    if (shared.empty()) continue;
    visit(strip, packed.parts[strip].begin * record_bytes + (shared.begin - start_bytes),
          Interval{shared.begin - bytes.begin, shared.end - bytes.begin});
  }
}

}  // namespace

PackedStrips StripLayout::pack(const Interval& positions) const {
  PackedStrips packed;
  packed.parts.reserve(strip_count);
  packed.bounds.reserve(2 * strip_count);
  for (std::size_t strip = 0; strip < strip_count; ++strip) {
    const Interval& part = packed.parts.emplace_back(records_of(strip, positions));
    packed.bounds.insert(packed.bounds.end(), {packed.padded_records, packed.padded_records + part.size()});
    packed.padded_records = round_up(packed.end_record(), alignment_records);
  }
  return packed;
}

StripLayout layout_at_offsets(std::vector<std::uint64_t> offsets) {
  const auto shared = std::make_shared<const std::vector<std::uint64_t>>(std::move(offsets));
  return {shared->size() - 1, [shared](std::size_t strip, const Interval& positions) {
            const std::uint64_t first = (*shared)[strip];
            const std::uint64_t count = (*shared)[strip + 1] - first;
            return Interval{std::min(positions.begin, count), std::min(positions.end, count)}.shifted(first);
          }};
}

void StripMemory::read_packed(const PackedStrips& packed, std::uint64_t offset_bytes,
                              std::span<std::byte> to) const {
  std::uint64_t filled_bytes = 0;
  for_each_strip_within(packed, record_bytes, {offset_bytes, offset_bytes + to.size()},
                        [&](std::size_t strip, std::uint64_t host_bytes, const Interval& bytes) {
                          std::ranges::fill(to.first(bytes.begin).subspan(filled_bytes), std::byte{0});
                          read(strip, host_bytes, to.subspan(bytes.begin, bytes.size()));
                          filled_bytes = bytes.end;
                        });
  std::ranges::fill(to.subspan(filled_bytes), std::byte{0});
}

void StripMemory::write_packed(const PackedStrips& packed, std::uint64_t offset_bytes,
                               std::span<const std::byte> from, const exec::Store& store) const {
  for_each_strip_within(packed, record_bytes, {offset_bytes, offset_bytes + from.size()},
                        [&](std::size_t strip, std::uint64_t host_bytes, const Interval& bytes) {
                          write(strip, host_bytes, from.subspan(bytes.begin, bytes.size()), store);
                        });
}

}  // namespace clfit::launch
