#include "plan/sparse/strips.hpp"

#include <algorithm>
#include <array>

#include "base/element_type.hpp"

namespace clfit::plan {
namespace {

using StripBytes = std::array<std::uint64_t, SparseArray::count>;

/// The buffers of a strip at their largest. Only the sizes of its intervals matter.
StripBytes strip_bytes(const SparseSpec& spec, const Budget& budget, const Strip& strip,
                       std::uint64_t vectors) {
  const std::uint64_t nonzeros = strip.nonzeros.size();
  const std::uint64_t least_tile_entries =
      spec.operands.tile_entries - slack_entries(spec.operands.tile_entries);
  const std::uint64_t tiles =
      divide_up(strip.rows.size() + nonzeros, least_tile_entries) + (strip.starts_within_tile ? 1 : 0);
  const auto panel_bytes = [&](std::uint64_t rows) {
    return saturating_multiply(rows, vectors * spec.value_bytes);
  };
  StripBytes bytes{};
  bytes[SparseArray::row_offsets] = (strip.rows.size() + 1) * scalar_bytes(spec.row_offsets.kind());
  bytes[SparseArray::column_indices] =
      strip.gathers_x ? 0 : nonzeros * scalar_bytes(spec.column_indices.kind());
  bytes[SparseArray::values] = nonzeros * spec.value_bytes;
  bytes[SparseArray::tiles] = (tiles + 1) * sizeof(TileStart);
  bytes[SparseArray::split_rows] = (tiles - 1) * sizeof(SplitRow);
  bytes[SparseArray::carries] = panel_bytes(tiles - 1);
  bytes[SparseArray::x] = spec.operands.x.on_device ? 0 : panel_bytes(strip.x_rows.size());
  bytes[SparseArray::gathered_x] = strip.gathers_x ? panel_bytes(nonzeros) : 0;
  bytes[SparseArray::y] = spec.operands.y.on_device ? 0 : panel_bytes(strip.rows.size());
  for (std::uint64_t& size : bytes) size = budget.padded(size);
  return bytes;
}

MemoryNeed memory_need_of(const StripBytes& bytes) {
  MemoryNeed need;
  for (const std::uint64_t size : bytes) need.add(size);
  return need;
}

/// Cuts the longest strips that stay within a given number of bytes each.
struct StripCutter {
  const SparseSpec& spec;
  const Budget& budget;
  std::uint64_t vectors;
  bool whole_x;
  /// The piece to cut, or null to cut the whole matrix.
  const Piece* piece = nullptr;
  std::uint64_t most_weight = unlimited;

  [[nodiscard]] Interval all_rows() const {
    return piece != nullptr ? piece->box[0] : Interval{0, spec.rows};
  }

  [[nodiscard]] Strip strip_of(const Interval& rows, const Interval& nonzeros) const {
    return {rows, nonzeros, {0, whole_x ? spec.columns : 0}, !whole_x};
  }
  [[nodiscard]] Strip strip_of(const Interval& rows) const {
    Strip strip = strip_of(rows, {spec.offset(rows.begin), spec.offset(rows.end)});
    if (piece == nullptr) return strip;
    const std::uint64_t origin = piece->box[1].begin - SparseReductionOrder::decode(*piece).lead_nonzeros;
    strip.nonzeros.begin -= (strip.nonzeros.begin - origin) % 4;
    strip.starts_within_tile =
        rows.begin > all_rows().begin || SparseReductionOrder::decode(*piece).used_tile_entries > 0;
    return strip;
  }
  /// One row with up to this many nonzeros.
  [[nodiscard]] Strip short_strip(std::uint64_t nonzeros) const {
    return strip_of({0, 1}, {0, std::min(nonzeros, spec.offset(spec.rows) - spec.offset(0))});
  }
  [[nodiscard]] MemoryNeed memory_need(const Strip& strip) const {
    return memory_need_of(strip_bytes(spec, budget, strip, vectors));
  }
  [[nodiscard]] bool fits(const Strip& strip, std::uint64_t allowed_bytes) const {
    const MemoryNeed needed = memory_need(strip);
    const std::uint64_t entries = strip.rows.size() + strip.nonzeros.size();
    return needed.total_bytes <= allowed_bytes && needed.largest_bytes <= budget.max_alloc_bytes &&
           entries <= spec.max_step_entries && (strip.rows.size() <= 1 || entries <= most_weight / vectors);
  }

  /// The longest strip from `first_row` that fits along with the run of x between its outermost columns.
  [[nodiscard]] Strip banded_strip(std::uint64_t first_row, std::uint64_t allowed_bytes) const {
    Strip best = strip_of({first_row, first_row});
    best = {best.rows, {best.nonzeros.begin, best.nonzeros.begin}, {}, false, best.starts_within_tile};
    while (best.rows.end < all_rows().end) {
      Strip longer = best;
      longer.nonzeros.end = spec.offset(++longer.rows.end);
      for (std::uint64_t nonzero = best.nonzeros.end; nonzero < longer.nonzeros.end; ++nonzero) {
        const auto column = static_cast<std::uint64_t>(spec.column_indices[nonzero]);
        Interval& band = longer.x_rows;
        band = {band.empty() ? column : std::min(band.begin, column), std::max(band.end, column + 1)};
      }
      if (!fits(longer, allowed_bytes)) break;
      best = longer;
    }
    return best;
  }

  void append_row_in_steps(std::uint64_t row, std::uint64_t step_nonzeros, std::vector<Strip>& strips) const {
    const std::uint64_t end = spec.offset(row + 1);
    std::uint64_t begin = spec.offset(row);
    do {
      strips.push_back(strip_of({row, row + 1}, {begin, std::min(begin + step_nonzeros, end)}));
      begin += step_nonzeros;
    } while (begin < end);
  }

  void append_long_row(std::uint64_t row, std::uint64_t allowed_bytes, std::vector<Strip>& strips) const {
    const std::uint64_t count = std::max<std::uint64_t>(spec.offset(row + 1) - spec.offset(row), 1);
    const std::uint64_t most = largest_where(
        1, count, [&](std::uint64_t nonzeros) { return fits(short_strip(nonzeros), allowed_bytes); });
    append_row_in_steps(row, divide_up(count, divide_up(count, most)), strips);
  }

  /// `allowed_bytes` must hold short_strip(1).
  [[nodiscard]] std::vector<Strip> cut(std::uint64_t allowed_bytes) const {
    std::vector<Strip> strips;
    for (std::uint64_t row = all_rows().begin; row < all_rows().end; row = strips.back().rows.end) {
      Strip strip = strip_of({row, largest_where(row, all_rows().end, [&](std::uint64_t end) {
                                return fits(strip_of({row, end}), allowed_bytes);
                              })});
      if (!whole_x) {
        // Gathering costs the host a pass over the strip, so a band wins even at half the length.
        const Strip banded = banded_strip(row, allowed_bytes);
        if (!banded.rows.empty() && 2 * banded.nonzeros.size() >= strip.nonzeros.size()) strip = banded;
      }
      // Overlapping transfers are not worth a change in the reduction order.
      if (strip.rows.empty() && piece != nullptr && fits(strip_of({row, row + 1}), budget.free_bytes()))
        strip = strip_of({row, row + 1});
      if (strip.rows.empty()) {
        append_long_row(row, allowed_bytes, strips);
      } else {
        strips.push_back(strip);
      }
    }
    return strips;
  }

  /// As many strips as cut() gives, but without a short one at the end.
  [[nodiscard]] std::vector<Strip> cut_evenly(std::uint64_t allowed_bytes) const {
    // Among many strips one short one costs nothing, and finding bands reads every column index.
    constexpr std::size_t most_strips_to_even = 64;
    std::vector<Strip> strips = cut(allowed_bytes);
    if (!whole_x || strips.size() > most_strips_to_even) return strips;
    std::uint64_t largest_bytes = 0;
    for (const Strip& strip : strips) largest_bytes = std::max(largest_bytes, memory_need(strip).total_bytes);
    const std::uint64_t least_bytes = memory_need(short_strip(1)).total_bytes;
    if (largest_bytes <= least_bytes) return strips;
    const std::uint64_t spare_bytes = largest_where(
        0, (largest_bytes - least_bytes) / 2,
        [&](std::uint64_t spare) { return cut(largest_bytes - spare).size() <= strips.size(); });
    return spare_bytes > 0 ? cut(largest_bytes - spare_bytes) : strips;
  }
};

/// Below this many nonzeros a strip is nearly all overhead, so overlap and wide panels give way first.
constexpr std::uint64_t worthwhile_nonzeros = 64;

/// Prefers whole vectors of x, as many at a time as fit, to parts of them.
StripCutter choose_cutter(const SparseSpec& spec, const Budget& budget, std::uint64_t all_vectors) {
  const auto widest = [&](bool whole_x, std::uint64_t allowed_bytes) {
    return largest_where(0, all_vectors, [&](std::uint64_t vectors) {
      const StripCutter cutter{spec, budget, vectors, whole_x};
      return cutter.fits(cutter.short_strip(worthwhile_nonzeros), allowed_bytes);
    });
  };
  std::uint64_t vectors = widest(true, budget.free_bytes() / 4 * 3);
  const bool whole_x = vectors > 0 || spec.operands.x.on_device;
  if (!whole_x) vectors = widest(false, budget.free_bytes() / 2);
  const std::uint64_t panels = divide_up(all_vectors, std::max<std::uint64_t>(vectors, 1));
  return {spec, budget, divide_up(all_vectors, panels), whole_x};
}

/// The bytes that one strip may take. Refuses if none fits.
std::uint64_t allowed_strip_bytes(const StripCutter& cutter) {
  const SparseSpec& spec = cutter.spec;
  const Budget& budget = cutter.budget;
  const MemoryNeed smallest = cutter.memory_need(cutter.short_strip(1));
  if (!budget.admits(smallest)) refuse_to_fit(smallest, budget, "not even one nonzero of the matrix fits.");

  // Two strips are on the device at once, so that one moves while the other is computed. Those of a matrix
  // that stays are smaller, to leave most of the budget for the part that is kept.
  const std::uint64_t shared_bytes =
      strip_bytes(spec, budget, cutter.short_strip(1), cutter.vectors)[SparseArray::x];
  const std::uint64_t share_bytes =
      (budget.free_bytes() - shared_bytes) / (spec.keeps_matrix && !spec.is_read_in_place ? 8 : 2);
  const std::uint64_t worthwhile_bytes =
      cutter.memory_need(cutter.short_strip(worthwhile_nonzeros)).total_bytes;
  return std::min(budget.free_bytes(), std::max(shared_bytes + share_bytes, worthwhile_bytes));
}

/// Cuts the cutter's piece into strips of at most `allowed_bytes`.
StripCut cut_piece(const StripCutter& cutter, std::uint64_t allowed_bytes) {
  StripCut cut{.panel_vectors = cutter.vectors};
  const std::uint64_t step_nonzeros = SparseReductionOrder::decode(*cutter.piece).step_nonzeros;
  if (step_nonzeros > 0 && cutter.fits(cutter.short_strip(step_nonzeros), cutter.budget.free_bytes())) {
    cutter.append_row_in_steps(cutter.all_rows().begin, step_nonzeros, cut.strips);
    return cut;
  }
  cut.strips = cutter.cut(allowed_bytes);
  cut.moves_reduction_order =
      step_nonzeros > 0 || std::ranges::any_of(cut.strips, [&](const Strip& strip) {
        return strip.nonzeros != cutter.strip_of(strip.rows).nonzeros ||
               strip.starts_within_tile != cutter.strip_of(strip.rows).starts_within_tile;
      });
  return cut;
}

std::string reason_to_cut(const Budget& budget, const StripBytes& whole_job) {
  const std::size_t largest = std::ranges::max_element(whole_job) - whole_job.begin();
  const std::string reason = broken_limits(memory_need_of(whole_job), sparse_array_names.at(largest), budget);
  return reason.empty() ? "the kernels' 32-bit counts within a slice" : reason;
}

}  // namespace

StripCut cut_into_strips(const SparseSpec& spec, const Budget& budget) {
  const StripCutter uncut{spec, budget, spec.operands.vectors, true};
  const Strip everything = uncut.strip_of({0, spec.rows});
  if (uncut.fits(everything, budget.free_bytes())) return {{everything}, spec.operands.vectors, ""};

  const StripCutter cutter = choose_cutter(spec, budget, spec.operands.vectors);
  return {cutter.cut_evenly(allowed_strip_bytes(cutter)), cutter.vectors,
          reason_to_cut(budget, strip_bytes(spec, budget, everything, spec.operands.vectors))};
}

StripCut cut_into_strips(const SparseSpec& spec, const Budget& budget, const Piece& piece,
                         std::uint64_t most_weight) {
  const std::uint64_t vectors = piece.box[2].size();
  StripCutter uncut{spec, budget, vectors, true, &piece};
  if (uncut.fits(uncut.strip_of(piece.box[0]), budget.free_bytes())) {
    uncut.most_weight = most_weight;
    return cut_piece(uncut, budget.free_bytes());
  }
  const StripCutter chosen = choose_cutter(spec, budget, vectors);
  const std::uint64_t allowed_bytes = allowed_strip_bytes(chosen);
  // A piece that fits as it is was cut for this budget.
  const StripCutter plain{spec, budget, chosen.vectors, chosen.whole_x, &piece};
  StripCut cut = cut_piece(
      {spec, budget, chosen.vectors, chosen.whole_x, &piece, most_weight},
      plain.fits(plain.strip_of(piece.box[0]), budget.free_bytes()) ? budget.free_bytes() : allowed_bytes);
  if (!cut.moves_reduction_order) return cut;
  // One vector at a time, without the whole of x, leaves the most memory for a long row.
  const StripCutter leanest{spec, budget, 1, spec.operands.x.on_device, &piece, most_weight};
  if (!leanest.fits(leanest.short_strip(1), budget.free_bytes())) return cut;
  StripCut lean = cut_piece(leanest, budget.free_bytes());
  return lean.moves_reduction_order ? cut : lean;
}

}  // namespace clfit::plan
