#include "plan/sparse/converted_plan.hpp"

#include <algorithm>
#include <array>

namespace clfit::plan {
namespace {

struct BlockStrips {
  using Windows = std::array<Window, ConvertedArray::count>;

  const BlockLayout& layout;
  std::uint64_t columns;
  const SparseOperands& operands;
  const Budget& budget;

  [[nodiscard]] Box box_of(const Interval& blocks) const {
    return {{{layout.first_rows[blocks.begin], layout.first_rows[blocks.end]},
             {layout.first_entries[blocks.begin], layout.first_entries[blocks.end]},
             blocks}};
  }

  [[nodiscard]] Windows windows_of(const Interval& blocks) const {
    const auto window = [&](const Interval& elements, std::uint64_t element_bytes) {
      const Region region = elements_region(elements, element_bytes);
      return Window{region, budget.padded(region.row_bytes)};
    };
    const Box box = box_of(blocks);
    const Interval& entries = box[1];
    return {window({blocks.begin, blocks.end + 1}, layout.block_bytes),
            window(entries, layout.index_bytes),
            window({entries.begin / entries_per_base, entries.end / entries_per_base}, sizeof(std::uint32_t)),
            window(entries, layout.value_bytes),
            block_window(operands.x, {0, columns}, {0, 1}, layout.value_bytes, budget),
            block_window(operands.y, box[0], {0, 1}, layout.value_bytes, budget)};
  }

  [[nodiscard]] MemoryNeed footprint_of(const Interval& blocks) const {
    MemoryNeed footprint;
    for (const Window& window : windows_of(blocks)) footprint.add(window.device_bytes);
    return footprint;
  }

  /// Kernels count a step's entries in 32 bits.
  [[nodiscard]] bool fits(const Interval& blocks, std::uint64_t room_bytes) const {
    const MemoryNeed needed = footprint_of(blocks);
    return budget.admits(needed) && needed.total_bytes <= room_bytes && box_of(blocks)[1].size() >> 31U == 0;
  }
};

}  // namespace

std::optional<Plan> plan_converted(const BlockLayout& layout, std::uint64_t columns,
                                   const SparseOperands& operands, const Budget& budget) {
  const BlockStrips cutter{layout, columns, operands, budget};
  const Interval all{0, layout.block_count()};
  const std::uint64_t free_bytes = budget.free_bytes();
  const MemoryNeed whole = cutter.footprint_of(all);
  const std::uint64_t x_bytes = std::min(cutter.windows_of(all)[ConvertedArray::x].device_bytes, free_bytes);
  // Strips that stream are small, to leave most of the budget for those that stay.
  const bool stays_whole = whole.total_bytes <= free_bytes / 8 * 7 || cutter.fits(all, free_bytes);
  const std::uint64_t room_bytes = stays_whole ? free_bytes : x_bytes + (free_bytes - x_bytes) / 8;
  std::vector<Interval> strips;
  std::uint64_t streaming_bytes = 0;
  for (std::uint64_t first = 0; first < all.end; first = strips.back().end) {
    if (!cutter.fits({first, first + 1}, free_bytes)) return std::nullopt;
    strips.push_back({first, largest_where(first + 1, all.end, [&](std::uint64_t end) {
                        return cutter.fits({first, end}, room_bytes);
                      })});
    const std::uint64_t y_bytes = cutter.windows_of(strips.back())[ConvertedArray::y].device_bytes;
    streaming_bytes = std::max(
        streaming_bytes, stays_whole ? x_bytes + y_bytes
                                     : x_bytes + budget.streaming_room_bytes(
                                                     cutter.footprint_of(strips.back()).total_bytes - x_bytes,
                                                     whole.total_bytes));
  }
  const auto matrix_bytes = [&](const Interval& blocks) {
    const BlockStrips::Windows windows = cutter.windows_of(blocks);
    return cutter.footprint_of(blocks).total_bytes - windows[ConvertedArray::x].device_bytes -
           windows[ConvertedArray::y].device_bytes;
  };

  Plan plan({{"blocks", Access::read, layout.block_bytes},
             {"indices", Access::read, layout.index_bytes},
             {"bases", Access::read, sizeof(std::uint32_t)},
             {"values", Access::read, layout.value_bytes},
             {"x", Access::read, layout.value_bytes},
             {"y", operands.reads_y ? Access::update : Access::overwrite, layout.value_bytes}},
            {"rows", "entries", "blocks"}, budget, broken_limits(whole, "values", budget));
  std::uint64_t used_bytes = streaming_bytes;
  for (const Interval& blocks : strips) {
    BlockStrips::Windows windows = cutter.windows_of(blocks);
    used_bytes += matrix_bytes(blocks);
    for (Window& window : std::span(windows).first(ConvertedArray::x))
      window.kept = used_bytes <= free_bytes && window.device_bytes > 0;
    plan.add_slice(cutter.box_of(blocks), windows);
  }
  // The padding of very many strips can take the room that a whole matrix seemed to have.
  return plan.needed_bytes() <= free_bytes ? std::optional(std::move(plan)) : std::nullopt;
}

}  // namespace clfit::plan
