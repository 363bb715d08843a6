#include "plan/gemm/plan.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/bytes.hpp"

namespace clfit::plan {
namespace {

/// Smaller scratch buffers are not kept between products: they are cheap to allocate, and the pool reuses
/// them.
constexpr std::uint64_t least_kept_scratch_bytes = 128_MiB;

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

std::optional<GemmTiling> kept_tiling(const GemmSpec& spec, const Budget& budget,
                                      std::span<const Piece> pieces) {
  const auto summation = GemmSummation::decode(pieces.front());
  if (summation.kernel_rank != spec.kernel_rank) return std::nullopt;
  return tiling_that_sums_like(
      {.depth = summation.step_depth, .pass_depth = summation.pass_depth, .parts = summation.parts},
      spec_of_largest(spec, pieces), budget);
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
  const std::uint64_t scratch_bytes = result.scratch.total_bytes();
  const bool kept =
      scratch_bytes >= least_kept_scratch_bytes && scratch_bytes <= spec.kernel.ample_packed_bytes;
  const auto scratch = [&](std::uint64_t bytes) {
    return Window{{.row_bytes = bytes}, bytes, 0, kept && bytes > 0};
  };
  windows[GemmArray::packed_a] = scratch(result.scratch.packed_a_bytes);
  windows[GemmArray::packed_b] = scratch(result.scratch.packed_b_bytes);
  windows[GemmArray::parts] = scratch(result.scratch.parts_bytes);

  std::vector<Interval> outer = intervals_of(piece.box[0], tiling.rows);
  std::vector<Interval> inner = intervals_of(piece.box[1], tiling.columns);
  std::vector<Interval> depths = intervals_of({0, spec.depth}, tiling.depth);
  if (GemmSummation::decode(piece).runs_backwards) std::reverse(depths.begin(), depths.end());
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
      result.plan.last_part().summation = GemmSummation{tiling.depth, tiling.pass_depth, tiling.parts,
                                                        spec.kernel_rank, depths.front().begin > 0}
                                              .encode();
      if (turns_depth) std::reverse(depths.begin(), depths.end());
    }
    std::reverse(inner.begin(), inner.end());
  }
}

GemmPlan without_slices(const GemmSpec& spec, const Budget& budget, const GemmTiling& tiling) {
  return {Plan(gemm_arrays(spec), {"rows", "columns", "depth"}, budget, tiling.cut_reason), tiling,
          scratch_of(spec, tiling, budget)};
}

}  // namespace

bool can_keep_summation(const GemmSpec& spec, const Budget& budget, std::span<const Piece> pieces) {
  return kept_tiling(spec, budget, pieces).has_value();
}

GemmPlan plan_gemm(const GemmSpec& spec, const Budget& budget, const Request& request) {
  if (spec.rows == 0 || spec.columns == 0) return without_slices(spec, budget, {});
  if (request.pieces.empty()) {
    GemmPlan result = without_slices(spec, budget, choose_tiling(spec, budget));
    add_blocks(spec, {{Interval{0, spec.rows}, {0, spec.columns}}}, result.tiling, true, unlimited, result);
    return result;
  }
  const auto kept = request.keeps_summation ? kept_tiling(spec, budget, request.pieces) : std::nullopt;
  GemmPlan result = without_slices(
      spec, budget, kept ? *kept : choose_tiling(spec_of_largest(spec, request.pieces), budget));
  if (!kept) result.plan.move_summation();
  for (std::size_t index = 0; index < request.pieces.size(); ++index) {
    const Piece& piece = request.pieces[index];
    result.plan.begin_piece(index);
    add_blocks(spec, piece, limited_to_weight(result.tiling, piece, spec, request.most_weight), !kept,
               request.most_input_bytes, result);
  }
  return result;
}

}  // namespace clfit::plan
