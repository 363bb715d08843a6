#include "plan/gemm/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace clfit::plan {
namespace {

/// Smaller scratch buffers are not kept between products: they are cheap to allocate, and the pool reuses
/// them.
constexpr std::uint64_t least_kept_scratch_bytes = 128_MiB;
/// A plan holds every step, so their number is limited.
constexpr std::uint64_t most_gemm_steps = std::uint64_t{1} << 20U;

std::uint64_t volume(std::uint64_t first, std::uint64_t second, std::uint64_t third) {
  return saturating_multiply(saturating_multiply(first, second), third);
}

GemmScratch scratch_of(const GemmSpec& spec, const GemmTiling& tiling, const Budget& budget) {
  const GemmKernelNeeds& kernel = spec.kernel;
  const std::uint64_t depth = round_up(tiling.pass_depth, kernel.depth_multiple);
  return {budget.padded(volume(round_up(tiling.rows, kernel.tile_rows), depth, kernel.packed_a_bytes)),
          budget.padded(volume(round_up(tiling.columns, kernel.tile_columns), depth, kernel.packed_b_bytes)),
          tiling.parts > 1
              ? budget.padded(volume(tiling.rows, tiling.columns, tiling.parts * spec.value_bytes))
              : 0};
}

/// One dimension of the job, which is cut at multiples of the kernel's tile.
struct Side {
  std::uint64_t length;
  std::uint64_t multiple;
  std::uint64_t longest_block;

  [[nodiscard]] std::uint64_t block(std::uint64_t at_least) const {
    return std::min({length, round_up(at_least, multiple), round_down(longest_block, multiple)});
  }
  [[nodiscard]] std::uint64_t count(std::uint64_t block_length) const {
    return length == 0 ? 1 : divide_up(length, block_length);
  }
  /// Finds the longest block between `least` and `most` that fits, and then shortens it as far as it can
  /// without adding a block. `least` must fit.
  template <class Fits>
  [[nodiscard]] std::uint64_t longest(std::uint64_t least, std::uint64_t most, Fits fits) const {
    const std::uint64_t multiples =
        largest_where(divide_up(least, multiple), divide_up(std::max(least, most), multiple),
                      [&](std::uint64_t tried) { return fits(block(tried * multiple)); });
    return block(divide_up(length, count(block(multiples * multiple))));
  }
};

class TilingSearch {
 public:
  /// With `overlapped`, a window that changes during the run counts twice, so that the next one can be
  /// uploaded meanwhile.
  TilingSearch(const GemmSpec& spec, const Budget& budget, bool overlapped)
      : spec_(spec), budget_(budget), overlapped_(overlapped) {}

  [[nodiscard]] GemmTiling smallest() const { return shallowest(rows_.block(1), columns_.block(1), false); }
  [[nodiscard]] GemmTiling whole() const {
    return shallowest(rows_.block(spec_.rows), columns_.block(spec_.columns), true);
  }
  [[nodiscard]] bool fits(const GemmTiling& tiling) const { return budget_.admits(memory_need(tiling)); }

  /// The size of each of the plan's arrays in a step.
  [[nodiscard]] std::array<std::uint64_t, GemmArray::count> buffer_bytes(const GemmTiling& tiling) const {
    const auto window = [&](const DensePlacement& placement, std::uint64_t rows, std::uint64_t columns) {
      return placement.on_device ? 0 : budget_.padded(volume(rows, columns, spec_.value_bytes));
    };
    const auto [packed_a, packed_b, parts] = scratch_of(spec_, tiling, budget_);
    return {window(spec_.a, tiling.rows, tiling.depth),
            window(spec_.b, tiling.depth, tiling.columns),
            window(spec_.c, tiling.rows, tiling.columns),
            packed_a,
            packed_b,
            parts};
  }

  [[nodiscard]] MemoryNeed memory_need(const GemmTiling& tiling) const {
    const auto bytes = buffer_bytes(tiling);
    MemoryNeed result;
    for (const std::uint64_t buffer : bytes) result.add(buffer);
    if (!overlapped_) return result;
    const bool cuts_rows = tiling.rows < spec_.rows;
    const bool cuts_columns = tiling.columns < spec_.columns;
    const bool cuts_depth = tiling.depth < spec_.depth;
    if (cuts_rows || cuts_depth) result.add(bytes[GemmArray::a]);
    if (cuts_columns || cuts_depth) result.add(bytes[GemmArray::b]);
    if (cuts_rows || cuts_columns) result.add(bytes[GemmArray::c]);
    return result;
  }

  [[nodiscard]] std::uint64_t step_count(const GemmTiling& tiling) const {
    return volume(rows_.count(tiling.rows), columns_.count(tiling.columns), depth_.count(tiling.depth));
  }

  /// The tiling that moves the fewest bytes; empty if none fits.
  [[nodiscard]] std::optional<GemmTiling> best() const {
    if (fits(whole())) return filled(whole());
    std::optional<GemmTiling> found;
    const auto rank = [&](const GemmTiling& tiling) {
      return std::tuple(step_count(tiling) > most_gemm_steps, traffic_bytes(tiling), step_count(tiling));
    };
    for (std::uint64_t count = 1, rows = unlimited; rows > rows_.block(1); count += 1 + count / 32) {
      if (std::exchange(rows, rows_.block(divide_up(spec_.rows, count))) == rows) continue;
      for (const bool whole_depth : {false, true}) {
        const auto fits_columns = [&](std::uint64_t columns) {
          return fits(shallowest(rows, columns, whole_depth));
        };
        if (!fits_columns(columns_.block(1))) continue;
        GemmTiling tiling =
            filled(shallowest(rows, columns_.longest(1, spec_.columns, fits_columns), whole_depth));
        for (const bool goes_across : {true, false}) {
          tiling.goes_across = goes_across;
          if (!found || rank(tiling) < rank(*found)) found = tiling;
        }
      }
    }
    return found;
  }

  /// Halves the longer side of C's block until the step fits. The result is empty if none does, or if there
  /// are then too many steps.
  [[nodiscard]] std::optional<GemmTiling> narrowed(GemmTiling tiling) const {
    tiling.rows = rows_.block(spec_.rows);
    tiling.columns = columns_.block(spec_.columns);
    while (!fits(tiling)) {
      const bool has_rows = tiling.rows > rows_.block(1);
      const bool has_columns = tiling.columns > columns_.block(1);
      if (has_rows && (!has_columns || tiling.rows >= tiling.columns)) {
        tiling.rows = rows_.block(tiling.rows / 2);
      } else if (has_columns) {
        tiling.columns = columns_.block(tiling.columns / 2);
      } else {
        return std::nullopt;
      }
    }
    return step_count(tiling) <= most_gemm_steps ? std::optional(tiling) : std::nullopt;
  }

 private:
  /// The fewest bytes would move with the largest block of C and a depth of 1. But each pass reads and writes
  /// that block on the device, so it takes an eighth of the block's side, or enough to hide that cost.
  [[nodiscard]] GemmTiling shallowest(std::uint64_t rows, std::uint64_t columns, bool whole_depth) const {
    const std::uint64_t least = depth_.block(std::clamp<std::uint64_t>(std::min(rows, columns) / 8, 1, 2048));
    return {rows, columns, whole_depth ? depth_.block(spec_.depth) : least, least};
  }

  /// Spends what is left of the budget on deeper steps, then on deeper passes, then on parts.
  [[nodiscard]] GemmTiling filled(GemmTiling tiling) const {
    const GemmKernelNeeds& kernel = spec_.kernel;
    const std::uint64_t packed_step_bytes =
        round_up(tiling.rows, kernel.tile_rows) * kernel.packed_a_bytes +
        round_up(tiling.columns, kernel.tile_columns) * kernel.packed_b_bytes;
    const std::uint64_t ample_depth =
        packed_step_bytes == 0
            ? unlimited
            : std::max(tiling.pass_depth,
                       round_down(kernel.ample_packed_bytes / packed_step_bytes, depth_.multiple));
    const auto fits_with = [&](std::uint64_t depth, std::uint64_t pass_depth, std::uint64_t parts) {
      return fits({tiling.rows, tiling.columns, depth, pass_depth, parts});
    };
    if (tiling.depth < depth_.block(spec_.depth)) {
      tiling.depth = depth_.longest(tiling.depth, spec_.depth, [&](std::uint64_t depth) {
        return fits_with(depth, std::min(depth, ample_depth), 1);
      });
    }
    const Side step{tiling.depth, depth_.multiple, unlimited};
    tiling.pass_depth =
        step.longest(std::min(tiling.pass_depth, tiling.depth), std::min(tiling.depth, ample_depth),
                     [&](std::uint64_t depth) { return fits_with(tiling.depth, depth, 1); });

    const std::uint64_t tiles =
        divide_up(tiling.rows, kernel.tile_rows) * divide_up(tiling.columns, kernel.tile_columns);
    const std::uint64_t wanted_parts = std::min(std::max(kernel.busy_tiles / tiles, kernel.least_parts),
                                                tiling.pass_depth / kernel.least_part_depth);
    tiling.parts = largest_where(1, wanted_parts, [&](std::uint64_t parts) {
      return fits_with(tiling.depth, tiling.pass_depth, parts);
    });
    return tiling;
  }

  /// The bytes that are transferred. Consecutive steps differ in one index only, so a window moves whenever
  /// one of its own two indices changes. Each row of a window with gaps costs about a cache line more.
  [[nodiscard]] double traffic_bytes(const GemmTiling& tiling) const {
    const auto down = static_cast<double>(rows_.count(tiling.rows));
    const auto across = static_cast<double>(columns_.count(tiling.columns));
    const auto deep = static_cast<double>(depth_.count(tiling.depth));
    const double depth_changes = down * across * (deep - 1);
    const double row_changes = (down - 1) * (tiling.goes_across ? 1 : across);
    const double column_changes = (across - 1) * (tiling.goes_across ? down : 1);
    const auto once = [&](const DensePlacement& placement, std::uint64_t rows, double row_blocks,
                          std::uint64_t columns, double column_blocks) {
      const bool by_rows = placement.column_stride_elements == 1;
      const double cuts = by_rows ? static_cast<double>(rows) * (column_blocks - 1)
                                  : static_cast<double>(columns) * (row_blocks - 1);
      return placement.on_device ? 0
                                 : static_cast<double>(volume(rows, columns, spec_.value_bytes)) + 64 * cuts;
    };
    return once(spec_.a, spec_.rows, down, spec_.depth, deep) *
               ((1 + row_changes + depth_changes) / (down * deep)) +
           once(spec_.b, spec_.depth, deep, spec_.columns, across) *
               ((1 + column_changes + depth_changes) / (across * deep)) +
           once(spec_.c, spec_.rows, down, spec_.columns, across) * (spec_.reads_c ? 2 : 1);
  }

  const GemmSpec& spec_;
  const Budget& budget_;
  bool overlapped_;
  Side rows_{spec_.rows, spec_.kernel.tile_rows, spec_.max_step_side};
  Side columns_{spec_.columns, spec_.kernel.tile_columns, spec_.max_step_side};
  Side depth_{spec_.depth, spec_.kernel.depth_multiple, spec_.max_step_side};
};

std::optional<GemmTiling> tiling_of_few_enough_steps(const GemmSpec& spec, const Budget& budget) {
  for (const bool overlapped : {true, false}) {
    if (overlapped && !spec.overlaps_transfers) continue;
    const TilingSearch search(spec, budget, overlapped);
    if (auto tiling = search.best(); tiling && search.step_count(*tiling) <= most_gemm_steps) return tiling;
  }
  return std::nullopt;
}

[[noreturn]] void refuse_step_count(const GemmSpec& spec, const Budget& budget) {
  Budget enough = budget;
  while (enough.memory_bytes < unlimited / 4 && !tiling_of_few_enough_steps(spec, enough)) {
    const std::uint64_t buffer_bytes = 2 * std::min(enough.max_alloc_bytes, enough.free_bytes());
    enough.max_alloc_bytes = std::max(enough.max_alloc_bytes, buffer_bytes);
    enough.memory_bytes = std::max(enough.memory_bytes, enough.reserved_bytes + buffer_bytes);
  }
  refuse(FindingId::does_not_fit,
         fmt::format(
             "with a budget of {} bytes and an allocation limit of {} bytes, a product of {} x {} by {} x {} "
             "takes more than the {} steps that a plan may have.",
             budget.memory_bytes, budget.max_alloc_bytes, spec.rows, spec.depth, spec.depth, spec.columns,
             most_gemm_steps),
         {"{} {} would do.",
          {{Option::memory, std::to_string(enough.memory_bytes)},
           {Option::max_alloc, std::to_string(enough.max_alloc_bytes)}}});
}

/// The product must have rows and columns.
GemmTiling choose_tiling(const GemmSpec& spec, const Budget& budget) {
  const TilingSearch search(spec, budget, false);
  if (!search.fits(search.smallest()))
    refuse_to_fit(search.memory_need(search.smallest()), budget, "a step needs a block of each matrix.");
  std::optional<GemmTiling> tiling = tiling_of_few_enough_steps(spec, budget);
  if (!tiling) refuse_step_count(spec, budget);
  if (search.step_count(*tiling) > 1) {
    const auto bytes = search.buffer_bytes(search.whole());
    const std::size_t largest = std::ranges::max_element(bytes) - bytes.begin();
    tiling->cut_reason =
        broken_limits(search.memory_need(search.whole()), gemm_array_names.at(largest), budget);
    if (tiling->cut_reason.empty()) tiling->cut_reason = "the kernels' 32-bit indices";
  }
  return *tiling;
}

std::vector<Array> gemm_arrays(const GemmSpec& spec) {
  std::vector<Array> arrays;
  arrays.reserve(GemmArray::count);
  for (const char* name : gemm_array_names) arrays.push_back({name, Access::scratch, spec.value_bytes});
  arrays[GemmArray::a].access = arrays[GemmArray::b].access = Access::read;
  arrays[GemmArray::c].access = spec.reads_c ? Access::update : Access::overwrite;
  return arrays;
}

/// Cuts `side` into intervals of this length. An empty side gives one empty interval.
std::vector<Interval> intervals_of(const Interval& side, std::uint64_t length) {
  std::vector<Interval> intervals{{side.begin, std::min(side.begin + length, side.end)}};
  while (intervals.back().end < side.end)
    intervals.push_back({intervals.back().end, std::min(intervals.back().end + length, side.end)});
  return intervals;
}

/// The product with the longest sides that any of the pieces has.
GemmSpec spec_of_largest(GemmSpec spec, std::span<const Piece> pieces) {
  const auto sides = largest_sides(pieces);
  spec.rows = sides[0];
  spec.columns = sides[1];
  return spec;
}

/// The widest tiling that fits and has the depths and parts of the pieces, and so gives the same bits.
std::optional<GemmTiling> kept_tiling(const GemmSpec& spec, const Budget& budget,
                                      std::span<const Piece> pieces) {
  const auto reduction_order = GemmReductionOrder::decode(pieces.front());
  if (reduction_order.kernel_rank != spec.kernel_rank) return std::nullopt;
  const GemmSpec largest = spec_of_largest(spec, pieces);
  return TilingSearch(largest, budget, false)
      .narrowed({.depth = reduction_order.step_depth,
                 .pass_depth = reduction_order.pass_depth,
                 .parts = reduction_order.parts});
}

/// Shrinks the blocks of C until they weigh at most `most_weight`. They stay nearly square, since each packs
/// its own rows and columns.
GemmTiling limited_to_weight(GemmTiling tiling, const Piece& piece, const GemmSpec& spec,
                             std::uint64_t most_weight) {
  std::array lengths{std::min(tiling.rows, piece.box[0].size()),
                     std::min(tiling.columns, piece.box[1].size())};
  const std::array multiples{spec.kernel.tile_rows, spec.kernel.tile_columns};
  std::array counts{divide_up(piece.box[0].size(), lengths[0]), divide_up(piece.box[1].size(), lengths[1])};
  // Cutting at tiles leaves blocks a little larger than their share.
  while (piece.weight / counts[0] / counts[1] > most_weight) {
    const bool has_rows = lengths[0] > multiples[0];
    const bool has_columns = lengths[1] > multiples[1];
    if (!has_rows && !has_columns) break;
    const std::size_t axis = has_rows && (!has_columns || lengths[0] >= lengths[1]) ? 0 : 1;
    lengths.at(axis) = round_up(divide_up(lengths.at(axis), 2), multiples.at(axis));
    counts.at(axis) = divide_up(piece.box.at(axis).size(), lengths.at(axis));
  }
  tiling.rows = lengths[0];
  tiling.columns = lengths[1];
  return tiling;
}

/// The depth of steps whose windows of A and B take about `most_input_bytes`. It is whole passes, which are
/// added to C one by one anyway, so cutting a tiling's steps to it changes no bit.
std::uint64_t depth_within(const GemmSpec& spec, const GemmTiling& tiling, std::uint64_t most_input_bytes) {
  const std::uint64_t lines = (spec.a.on_device ? 0 : tiling.rows) + (spec.b.on_device ? 0 : tiling.columns);
  if (most_input_bytes == unlimited || lines == 0 || tiling.pass_depth == 0) return tiling.depth;
  return std::max(round_down(most_input_bytes / spec.value_bytes / lines, tiling.pass_depth),
                  tiling.pass_depth);
}

/// Adds the slices that cover a piece. With `turns_depth`, every other one goes through the depth backwards.
void add_blocks(const GemmSpec& spec, const Piece& piece, const GemmTiling& tiling, bool turns_depth,
                std::uint64_t most_input_bytes, GemmPlan& result) {
  const Budget& budget = result.plan.budget();
  // Every step has the same scratch, so one set of buffers serves the run.
  std::array<Window, GemmArray::count> windows;
  const std::uint64_t scratch_bytes = std::reduce(result.scratch.begin(), result.scratch.end());
  const bool kept =
      scratch_bytes >= least_kept_scratch_bytes && scratch_bytes <= spec.kernel.ample_packed_bytes;
  std::ranges::transform(result.scratch, &windows[GemmArray::packed_a], [&](std::uint64_t bytes) {
    return Window{{.row_bytes = bytes}, bytes, 0, kept && bytes > 0};
  });

  std::vector<Interval> outer = intervals_of(piece.box[0], tiling.rows);
  std::vector<Interval> inner = intervals_of(piece.box[1], tiling.columns);
  std::vector<Interval> depths = intervals_of({0, spec.depth}, tiling.depth);
  if (GemmReductionOrder::decode(piece).runs_backwards) std::ranges::reverse(depths);
  const std::uint64_t step_depth = depth_within(spec, tiling, most_input_bytes);
  if (!tiling.goes_across) std::swap(outer, inner);
  // The inner loops alternate in direction, so that consecutive slices share a window of A or B.
  for (const Interval& outer_side : outer) {
    for (const Interval& inner_side : inner) {
      const Interval& rows = tiling.goes_across ? outer_side : inner_side;
      const Interval& columns = tiling.goes_across ? inner_side : outer_side;
      windows[GemmArray::c] = block_window(spec.c, rows, columns, spec.value_bytes, budget);
      for (const Interval& summed : depths) {
        for (const Interval& depth : intervals_of(summed, step_depth)) {
          windows[GemmArray::a] = block_window(spec.a, rows, depth, spec.value_bytes, budget);
          windows[GemmArray::b] = block_window(spec.b, depth, columns, spec.value_bytes, budget);
          if (depth.begin == depths.front().begin) {
            result.plan.add_slice({rows, columns, depth}, windows);
          } else {
            result.plan.add_step({rows, columns, depth}, windows);
          }
        }
      }
      result.plan.last_part().reduction_order =
          GemmReductionOrder{tiling.depth, tiling.pass_depth, tiling.parts, spec.kernel_rank,
                             depths.front().begin > 0}
              .encode();
      if (turns_depth) std::ranges::reverse(depths);
    }
    std::ranges::reverse(inner);
  }
}

GemmPlan without_slices(const GemmSpec& spec, const Budget& budget, const GemmTiling& tiling) {
  return {Plan(gemm_arrays(spec), {"rows", "columns", "depth"}, budget, tiling.cut_reason), tiling,
          scratch_of(spec, tiling, budget)};
}

}  // namespace

bool can_tile(const GemmSpec& spec, const Budget& budget) {
  return tiling_of_few_enough_steps(spec, budget).has_value();
}

bool can_keep_reduction_order(const GemmSpec& spec, const Budget& budget, std::span<const Piece> pieces) {
  return kept_tiling(spec, budget, pieces).has_value();
}

GemmPlan plan_gemm(const GemmSpec& spec, const Budget& budget, const Request& request) {
  if (spec.rows == 0 || spec.columns == 0) return without_slices(spec, budget, {});
  if (request.pieces.empty()) {
    GemmPlan result = without_slices(spec, budget, choose_tiling(spec, budget));
    add_blocks(spec, {{Interval{0, spec.rows}, {0, spec.columns}}}, result.tiling, true, unlimited, result);
    return result;
  }
  const auto kept = request.keeps_reduction_order ? kept_tiling(spec, budget, request.pieces) : std::nullopt;
  GemmPlan result = without_slices(
      spec, budget, kept ? *kept : choose_tiling(spec_of_largest(spec, request.pieces), budget));
  if (!kept) result.plan.move_reduction_order();
  for (std::size_t index = 0; index < request.pieces.size(); ++index) {
    const Piece& piece = request.pieces[index];
    result.plan.begin_piece(index);
    add_blocks(spec, piece, limited_to_weight(result.tiling, piece, spec, request.most_weight), !kept,
               request.most_input_bytes, result);
  }
  return result;
}

}  // namespace clfit::plan
