// Entries are distributed into bands of consecutive rows as they arrive. A band is about the size of a core's
// cache, so sorting it is quick whatever the file's order, and it is freed as soon as its part of the matrix
// is written, so the entries and the matrix are never both in memory whole.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/host/parallel.hpp"
#include "io/convert/convert.hpp"
#include "io/csr/matrix.hpp"
#include "io/file/memory.hpp"

namespace clfit::io {
namespace {

/// `Index` is an unsigned type wide enough for a row, a count of entries, or twice a column.
template <class Value, class Index>
class BandedBuilder final : public CsrBuilder<Value> {
 public:
  BandedBuilder(Place place, const MatrixFacts& facts, std::uint64_t most_entries)
      : place_(std::move(place)), facts_(facts) {
    // Under a symmetry, every entry off the diagonal is stored twice.
    const std::uint64_t least_entries =
        std::max(facts.entries, most_entries - std::min(most_entries, facts.rows));
    require_memory(place_, describe_size(facts.rows, facts.columns, facts.entries),
                   saturating_add(saturating_multiply(facts.rows, sizeof(Index)),
                                  saturating_multiply(least_entries, sizeof(Item))));
    constexpr std::uint64_t band_entries = 65536;
    constexpr std::uint64_t most_bands = 1024;
    const std::uint64_t wanted = std::clamp<std::uint64_t>(most_entries / band_entries, 1, most_bands);
    while ((facts.rows >> band_shift_) > wanted) ++band_shift_;
    // Later refusals concern the entries as a whole, so they name no line.
    place_.line = 0;
    bands_.resize(divide_up(facts.rows, std::uint64_t{1} << band_shift_));
  }

  void add(std::span<const Entry<Value>> entries) override {
    const Symmetry symmetry = facts_.symmetry;
    for (const auto& [row, column, value] : entries) {
      put(row, 2 * column, value);
      if (symmetry != Symmetry::general && row != column) put(column, 2 * row + 1, mirrored(value, symmetry));
    }
  }

  CsrArrays finish() override {
    std::size_t count = 0;
    for (Band& band : bands_) band.first = std::exchange(count, count + band.count);
    // Huge pages would be of no use here, since they could not reuse the small pages that the bands free.
    offsets_ = Pages((facts_.rows + 1) * sizeof(Index));
    keys_ = Pages(count * sizeof(Index));
    values_ = Pages(count * sizeof(Value));
    parallel_for(bands_.size(), [this](std::size_t band) {
      distribute(band);
      sort_and_sum_rows(band);
    });
    count = close_gaps();

    const ElementType index_type = numeric_type(sizeof(Index) == 4 ? TypeKind::i32 : TypeKind::i64);
    return {facts_.rows, facts_.columns,
            convert_kind(std::move(offsets_).into_array(index_type, {facts_.rows + 1}), index_kind(count)),
            convert_kind(std::move(keys_).into_array(index_type, {count}), index_kind(facts_.columns)),
            std::move(values_).into_array(numeric_type(value_kind<Value>), {count})};
  }

 private:
  /// A key is twice the column, plus one for an entry that mirrors a stored one.
  struct Item {
    Index row;
    Index key;
    Value value;
  };

  struct Band {
    Pages items;
    std::size_t count = 0;
    std::size_t first = 0;  ///< Where its entries start in the matrix, before duplicates are summed.
  };

  static constexpr std::size_t step_items = 4096;

  static void extend(Band& band) {
    const std::size_t used_bytes = band.count * sizeof(Item);
    constexpr std::size_t step_bytes = step_items * sizeof(Item);
    if (used_bytes + step_bytes > band.items.size_bytes()) {
      band.items.resize(used_bytes + std::max(used_bytes / 2, 4 * step_bytes));
    }
    band.items.prefault(used_bytes, step_bytes);
  }

  void put(std::uint64_t row, std::uint64_t key, Value value) {
    Band& band = bands_[row >> band_shift_];
    if (band.count % step_items == 0) extend(band);
    Item* const item = band.items.template as<Item>() + band.count++;
    *item = {static_cast<Index>(row), static_cast<Index>(key), value};
    // The hardware prefetcher cannot follow hundreds of bands at once.
    __builtin_prefetch(item + 8, 1);
  }

  /// The elements of the offset table that tell where each of the band's rows ends.
  std::span<Index> row_ends(std::size_t band) {
    const std::uint64_t first_row = std::uint64_t{band} << band_shift_;
    return {offsets_.as<Index>() + first_row + 1,
            std::min(facts_.rows - first_row, std::uint64_t{1} << band_shift_)};
  }

  /// A stable counting sort by row, from the band into the matrix.
  void distribute(std::size_t index) {
    Band& band = bands_[index];
    const Pages pages = std::move(band.items);
    const std::span items(pages.as<const Item>(), band.count);
    auto* const cursors = offsets_.as<Index>() + 1;
    auto* const keys = keys_.as<Index>();
    auto* const values = values_.as<Value>();
    keys_.prefault(band.first * sizeof(Index), band.count * sizeof(Index));
    values_.prefault(band.first * sizeof(Value), band.count * sizeof(Value));
    for (const Item& item : items) ++cursors[item.row];
    auto start = static_cast<Index>(band.first);
    for (Index& cursor : row_ends(index)) cursor = std::exchange(start, start + cursor);
    for (const Item& item : items) {
      const Index position = cursors[item.row]++;
      keys[position] = item.key;
      values[position] = item.value;
    }
  }

  /// Sorts each row, sums its duplicates, and turns keys into columns.
  void sort_and_sum_rows(std::size_t index) {
    Band& band = bands_[index];
    auto* const keys = keys_.as<Index>();
    auto* const values = values_.as<Value>();
    std::vector<Item> scratch;
    std::uint64_t row = std::uint64_t{index} << band_shift_;
    std::size_t from = band.first;
    std::size_t to = band.first;
    for (Index& end : row_ends(index)) {
      if (!std::is_sorted(keys + from, keys + end)) sort_row(keys + from, values + from, end - from, scratch);
      while (from < end) {
        const Index key = keys[from];
        Value sum = values[from++];
        for (; from < end && keys[from] / 2 == key / 2; ++from) {
          if (keys[from] != key) refuse_both_triangles(row, key / 2);
          if constexpr (std::is_integral_v<Value>) {
            if (__builtin_add_overflow(sum, values[from], &sum)) refuse_sum(row, key / 2);
          } else {
            sum += values[from];
          }
        }
        keys[to] = key / 2;
        values[to++] = sum;
      }
      end = static_cast<Index>(to);
      ++row;
    }
    band.count = to - band.first;
  }

  static constexpr std::size_t short_row = 128;

  /// Places each entry by counting the smaller keys. That is quadratic, but has no branches, and vectorises.
  static void sort_short_row(Index* keys, Value* values, std::size_t count) {
    constexpr std::size_t lanes = 8;
    std::array<Index, short_row> old_keys;
    std::array<Value, short_row> old_values;
    std::copy_n(keys, count, old_keys.begin());
    std::copy_n(values, count, old_values.begin());
    const std::size_t padded = round_up(count, lanes);
    std::fill(old_keys.begin() + count, old_keys.begin() + padded, std::numeric_limits<Index>::max());
    std::array<std::uint8_t, short_row> equals_placed{};
    for (std::size_t index = 0; index < count; ++index) {
      Index smaller = 0;
      for (std::size_t other = 0; other < padded; ++other)
        smaller += old_keys[other] < old_keys[index] ? 1 : 0;
      const std::size_t rank = smaller + equals_placed[smaller]++;
      keys[rank] = old_keys[index];
      values[rank] = old_values[index];
    }
  }

  static void sort_row(Index* keys, Value* values, std::size_t count, std::vector<Item>& scratch) {
    if (count <= short_row) return sort_short_row(keys, values, count);
    // An item's row holds its position here, which keeps duplicates in order.
    scratch.resize(count);
    for (std::size_t index = 0; index < count; ++index)
      scratch[index] = {static_cast<Index>(index), keys[index], values[index]};
    std::sort(scratch.begin(), scratch.end(),
              [](const Item& a, const Item& b) { return a.key != b.key ? a.key < b.key : a.row < b.row; });
    for (std::size_t index = 0; index < count; ++index) {
      keys[index] = scratch[index].key;
      values[index] = scratch[index].value;
    }
  }

  /// Moves the bands together where summing has shortened them. Returns the number of entries.
  std::size_t close_gaps() {
    std::size_t count = 0;
    for (std::size_t index = 0; index < bands_.size(); count += bands_[index++].count) {
      const Band& band = bands_[index];
      if (band.first == count) continue;
      std::copy_n(keys_.as<Index>() + band.first, band.count, keys_.as<Index>() + count);
      std::copy_n(values_.as<Value>() + band.first, band.count, values_.as<Value>() + count);
      for (Index& end : row_ends(index)) end -= static_cast<Index>(band.first - count);
    }
    return count;
  }

  [[noreturn]] void refuse_both_triangles(std::uint64_t row, std::uint64_t column) const {
    refuse_at(
        place_, FindingId::broken_symmetry,
        fmt::format("the banner declares a symmetry, so each entry implies its mirror image, but the file "
                    "has both ({0}, {1}) and ({1}, {0})",
                    row + 1, column + 1),
        "if the file holds the whole matrix, change the banner's last word to general; else keep one "
        "triangle.");
  }

  [[noreturn]] void refuse_sum(std::uint64_t row, std::uint64_t column) const {
    refuse_at(place_, FindingId::value_out_of_range,
              fmt::format("the entries at ({}, {}), counted from 1, add up to more than {} holds", row + 1,
                          column + 1, kind_name(value_kind<Value>)),
              "save the values as floating-point numbers.");
  }

  Place place_;
  MatrixFacts facts_;
  unsigned band_shift_ = 0;
  std::vector<Band> bands_;
  Pages offsets_;
  Pages keys_;
  Pages values_;
};

}  // namespace

template <class Value>
std::unique_ptr<CsrBuilder<Value>> CsrBuilder<Value>::create(const Place& place, const MatrixFacts& facts) {
  const std::uint64_t most_entries =
      saturating_multiply(facts.entries, facts.symmetry == Symmetry::general ? 1 : 2);
  if (index_kind(std::max({facts.rows, facts.columns, most_entries})) == TypeKind::i32) {
    return std::make_unique<BandedBuilder<Value, std::uint32_t>>(place, facts, most_entries);
  }
  return std::make_unique<BandedBuilder<Value, std::uint64_t>>(place, facts, most_entries);
}

template class CsrBuilder<double>;
template class CsrBuilder<Complex>;
template class CsrBuilder<std::int64_t>;
template class CsrBuilder<std::uint64_t>;

}  // namespace clfit::io
