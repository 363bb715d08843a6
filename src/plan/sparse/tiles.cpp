#include "plan/sparse/tiles.hpp"

#include <algorithm>
#include <utility>

#include "base/arithmetic.hpp"

namespace clfit::plan {
std::uint64_t max_tile_count(std::uint64_t entries, std::uint64_t tile_entries) {
  return divide_up(entries, tile_entries - slack_entries(tile_entries));
}

std::uint64_t append_tiles(const SparseSpec& spec, const Interval& rows, const Interval& nonzeros,
                           TileTables& tables, std::uint64_t used_entries) {
  const auto row_start = [&](std::uint64_t row) {
    return std::clamp(spec.offset(rows.begin + row), nonzeros.begin, nonzeros.end) - nonzeros.begin;
  };
  const std::uint64_t tile_entries = spec.operands.tile_entries;
  const std::size_t first_start = tables.starts.size();
  const std::size_t first_split = tables.split_rows.size();
  TileStart start{0, static_cast<std::uint32_t>(row_start(0))};
  tables.starts.push_back(start);
  std::uint64_t last_entry = 0;
  while (start.row < rows.size()) {
    last_entry = std::uint64_t{start.row} + start.nonzero + tile_entries - std::exchange(used_entries, 0);
    const std::uint64_t end_row =
        largest_where(start.row, std::min(rows.size(), start.row + tile_entries),
                      [&](std::uint64_t row) { return row + row_start(row) <= last_entry; });
    const bool splits =
        end_row < rows.size() && last_entry - end_row - row_start(end_row) > slack_entries(tile_entries);
    // What is left of a used tile may hold nothing.
    if (!splits && end_row == start.row) continue;
    const auto tile = static_cast<std::uint32_t>(tables.starts.size() - 1 - first_start);
    start = {static_cast<std::uint32_t>(end_row),
             static_cast<std::uint32_t>(splits ? last_entry - end_row : row_start(end_row))};
    tables.starts.push_back(start);
    if (!splits) continue;
    if (tables.split_rows.size() == first_split || tables.split_rows.back().row != start.row) {
      tables.split_rows.push_back({start.row, tile, 0});
    }
    ++tables.split_rows.back().tile_count;
  }
  return tile_entries - (last_entry - start.row - start.nonzero);
}

}  // namespace clfit::plan
