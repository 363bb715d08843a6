#include <algorithm>
#include <array>
#include <utility>

#include "plan/sparse/plan.hpp"

namespace clfit::plan {
namespace {

struct BlockStrips {
  using Windows = std::array<Window, ConvertedArray::count>;

  const BlockLayout& layout;
  const SparseSpec& spec;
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
            block_window(spec.operands.x, {0, spec.columns}, {0, 1}, layout.value_bytes, budget),
            block_window(spec.operands.y, box[0], {0, 1}, layout.value_bytes, budget)};
  }

  [[nodiscard]] MemoryNeed memory_need_of(const Interval& blocks) const {
    MemoryNeed need;
    for (const Window& window : windows_of(blocks)) need.add(window.device_bytes);
    return need;
  }

  [[nodiscard]] Piece piece_of(const Interval& blocks) const {
    const Interval rows = box_of(blocks)[0];
    const Interval nonzeros{spec.offset(rows.begin), spec.offset(rows.end)};
    return {{rows, nonzeros, {0, 1}},
            rows.size() + nonzeros.size(),
            SparseReductionOrder{.is_converted = true}.encode()};
  }

  /// The inverse of piece_of(); empty for a piece that it did not make.
  [[nodiscard]] std::optional<Interval> blocks_of(const Piece& piece) const {
    const auto block_at = [&](std::uint64_t row) {
      return std::min<std::uint64_t>(
          std::ranges::lower_bound(layout.first_rows, row) - layout.first_rows.begin(), layout.block_count());
    };
    const Interval blocks{block_at(piece.box[0].begin), block_at(piece.box[0].end)};
    return piece_of(blocks) == piece ? std::optional(blocks) : std::nullopt;
  }

  /// Kernels count a step's entries in 32 bits.
  [[nodiscard]] bool fits(const Interval& blocks, std::uint64_t allowed_bytes) const {
    const MemoryNeed needed = memory_need_of(blocks);
    return budget.admits(needed) && needed.total_bytes <= allowed_bytes &&
           box_of(blocks)[1].size() >> 31U == 0;
  }
};

}  // namespace

std::optional<Plan> plan_converted(const BlockLayout& layout, const SparseSpec& spec, const Budget& budget,
                                   const Request& request) {
  const BlockStrips cutter{layout, spec, budget};
  const Interval all{0, layout.block_count()};
  const std::uint64_t free_bytes = budget.free_bytes();
  const MemoryNeed whole = cutter.memory_need_of(all);
  const std::uint64_t x_bytes = std::min(cutter.windows_of(all)[ConvertedArray::x].device_bytes, free_bytes);
  // Strips that stream are small, to leave most of the budget for those that stay.
  const bool stays_whole = whole.total_bytes <= free_bytes / 8 * 7 || cutter.fits(all, free_bytes);
  const std::uint64_t allowed_bytes = stays_whole ? free_bytes : x_bytes + (free_bytes - x_bytes) / 8;
  std::vector<std::pair<std::size_t, Interval>> strips;
  std::uint64_t streaming_bytes = 0;
  for (std::size_t piece = 0; piece < std::max<std::size_t>(request.pieces.size(), 1); ++piece) {
    const std::optional<Interval> part =
        request.pieces.empty() ? all : cutter.blocks_of(request.pieces[piece]);
    if (!part) return std::nullopt;
    for (std::uint64_t first = part->begin; first < part->end; first = strips.back().second.end) {
      if (!cutter.fits({first, first + 1}, free_bytes)) return std::nullopt;
      const Interval blocks{first, largest_where(first + 1, part->end, [&](std::uint64_t end) {
                              return cutter.fits({first, end}, allowed_bytes) &&
                                     cutter.piece_of({first, end}).weight <= request.most_weight;
                            })};
      strips.emplace_back(piece, blocks);
      const std::uint64_t moving_bytes =
          stays_whole ? cutter.windows_of(blocks)[ConvertedArray::y].device_bytes
                      : budget.streaming_reserve_bytes(cutter.memory_need_of(blocks).total_bytes - x_bytes,
                                                       whole.total_bytes);
      streaming_bytes = std::max(streaming_bytes, x_bytes + moving_bytes);
    }
  }

  Plan plan({{"blocks", Access::read, layout.block_bytes},
             {"indices", Access::read, layout.index_bytes},
             {"bases", Access::read, sizeof(std::uint32_t)},
             {"values", Access::read, layout.value_bytes},
             {"x", Access::read, layout.value_bytes},
             {"y", spec.operands.reads_y ? Access::update : Access::overwrite, layout.value_bytes}},
            {"rows", "entries", "blocks"}, budget, broken_limits(whole, "values", budget));
  std::uint64_t used_bytes = streaming_bytes;
  for (const auto& [piece, blocks] : strips) {
    BlockStrips::Windows windows = cutter.windows_of(blocks);
    const auto matrix_windows = std::span(windows).first(ConvertedArray::x);
    for (const Window& window : matrix_windows) used_bytes += window.device_bytes;
    for (Window& window : matrix_windows) window.kept = used_bytes <= free_bytes && window.device_bytes > 0;
    plan.begin_piece(piece);
    plan.add_slice(cutter.box_of(blocks), windows);
    plan.last_part() = cutter.piece_of(blocks);
  }
  // The padding of very many strips can exceed a budget that the whole matrix seemed to fit.
  return plan.needed_bytes() <= free_bytes ? std::optional(std::move(plan)) : std::nullopt;
}

}  // namespace clfit::plan
