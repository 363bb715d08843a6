#include "launch/source/table_bounds.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>

#include "base/element_type.hpp"
#include "base/host/parallel.hpp"

namespace clfit::launch {
namespace {

using frontend::EntryBounds;

/// The stride is a type of its own where it is the entry's size, so that the compiler uses vector
/// instructions.
template <class Entry, class Stride>
EntryBounds bounds_in_memory(const std::byte* first, Stride stride_bytes, std::uint64_t count) {
  using Signed = std::make_signed_t<Entry>;
  using Unsigned = std::make_unsigned_t<Entry>;
  Signed least_signed = std::numeric_limits<Signed>::max();
  Signed greatest_signed = std::numeric_limits<Signed>::min();
  Unsigned least_unsigned = std::numeric_limits<Unsigned>::max();
  Unsigned greatest_unsigned = 0;
  for (std::uint64_t index = 0; index < count; ++index) {
    Unsigned entry{};
    std::memcpy(&entry, first + index * stride_bytes, sizeof entry);
    least_signed = std::min(least_signed, static_cast<Signed>(entry));
    greatest_signed = std::max(greatest_signed, static_cast<Signed>(entry));
    least_unsigned = std::min(least_unsigned, entry);
    greatest_unsigned = std::max(greatest_unsigned, entry);
  }
  const auto value_of = [](auto bits) { return static_cast<std::int64_t>(+static_cast<Entry>(bits)); };
  EntryBounds bounds;
  if (greatest_signed >= 0) bounds.top_bit_clear = {value_of(least_unsigned), value_of(greatest_signed)};
  if (least_signed < 0) bounds.top_bit_set = {value_of(least_signed), value_of(greatest_unsigned)};
  return bounds;
}

}  // namespace

EntryBounds TableBounds::scan(const Column& column, const Interval& entries) {
  EntryBounds bounds;
  const std::uint64_t begin_bytes = column.first_bytes + entries.begin * column.stride_bytes;
  const std::byte* first = source_.binding.host;
  if (first != nullptr) {
    first += begin_bytes;
  } else {
    const std::uint64_t end_bytes =
        begin_bytes + (entries.size() - 1) * column.stride_bytes + scalar_bytes(column.kind);
    const std::uint64_t copied_from_bytes = round_down(begin_bytes, element_bytes_);
    copy_.resize(round_up(end_bytes, element_bytes_) - copied_from_bytes);
    source_.read({}, copied_from_bytes, copy_);
    first = &copy_[begin_bytes - copied_from_bytes];
  }
  with_scalar_type(column.kind, [&]<class Entry>(Entry entry) {
    if constexpr (std::is_integral_v<Entry>) {
      bounds = column.stride_bytes == sizeof entry
                   ? bounds_in_memory<Entry>(first, std::integral_constant<std::size_t, sizeof entry>(),
                                             entries.size())
                   : bounds_in_memory<Entry>(first, column.stride_bytes, entries.size());
    }
  });
  return bounds;
}

EntryBounds TableBounds::bounds_of(const Column& column, const Interval& entries, Blocks* blocks, int level) {
  if (entries.empty()) return {};
  if (level < 0) return scan(column, entries);
  const std::uint64_t block_entries = std::uint64_t{1} << (10U * static_cast<unsigned>(level + 1));
  const Interval whole{divide_up(entries.begin, block_entries), entries.end / block_entries};
  if (whole.empty()) return bounds_of(column, entries, blocks, level - 1);
  EntryBounds bounds = bounds_of(column, {entries.begin, whole.begin * block_entries}, blocks, level - 1);
  bounds.include(bounds_of(column, {whole.end * block_entries, entries.end}, blocks, level - 1));
  if (blocks == nullptr) blocks = &blocks_[column];
  std::vector<EntryBounds>& known = blocks->at(level);
  if (known.size() < whole.end) known.resize(whole.end);
  std::vector<std::uint64_t> unknown;
  for (std::uint64_t block = whole.begin; block < whole.end; ++block) {
    if (known[block].empty()) unknown.push_back(block);
  }
  const auto find_block = [&](std::size_t index) {
    const std::uint64_t block = unknown[index];
    known[block] = bounds_of(column, {block * block_entries, (block + 1) * block_entries}, blocks, level - 1);
  };
  if (level > 0 && unknown.size() > 1 && source_.binding.host != nullptr) {
    // With room made for them all, threads fill different blocks of the level below.
    blocks->front().resize(std::max(blocks->front().size(), whole.end << 10U));
    parallel_for(unknown.size(), find_block);
  } else {
    for (std::size_t index = 0; index < unknown.size(); ++index) find_block(index);
  }
  for (std::uint64_t block = whole.begin; block < whole.end; ++block) bounds.include(known[block]);
  return bounds;
}

std::optional<EntryBounds> TableBounds::find(const frontend::TableQuery& query) {
  const std::uint64_t entry_bytes = scalar_bytes(query.kind);
  const std::uint64_t stride_bytes =
      query.count > 1 && query.stride_bytes > 0 ? query.stride_bytes : entry_bytes;
  const auto stride = static_cast<std::int64_t>(stride_bytes);
  const std::int64_t phase = (query.offset_bytes % stride + stride) % stride;
  const Column column{query.kind, static_cast<std::uint64_t>(phase), stride_bytes};
  if (column.first_bytes + entry_bytes > size_bytes_) return EntryBounds();
  const auto entry_count =
      static_cast<std::int64_t>((size_bytes_ - entry_bytes - column.first_bytes) / stride_bytes + 1);
  const auto within_array = [&](std::int64_t entry) {
    return static_cast<std::uint64_t>(std::clamp<std::int64_t>(entry, 0, entry_count));
  };
  const std::int64_t first = (query.offset_bytes - phase) / stride;
  const auto count = static_cast<std::int64_t>(query.stride_bytes > 0 ? query.count : 1);
  const EntryBounds bounds =
      bounds_of(column, {within_array(first), within_array(first + count)}, nullptr, 1);
  if (query.kind == TypeKind::u64 && !bounds.top_bit_set.empty()) return std::nullopt;
  return bounds;
}

}  // namespace clfit::launch
