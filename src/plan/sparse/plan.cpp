#include "plan/sparse/plan.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/element_type.hpp"

namespace clfit::plan {
namespace {

using StripWindows = std::array<Window, SparseArray::count>;

SparsePlan without_steps(const SparseSpec& spec, const Budget& budget, const std::string& cut_reason) {
  std::vector<Array> arrays;
  arrays.reserve(SparseArray::count);
  for (const char* name : sparse_array_names) arrays.push_back({name, Access::read, spec.value_bytes});
  arrays[SparseArray::row_offsets].element_bytes = scalar_bytes(spec.row_offsets.kind());
  arrays[SparseArray::column_indices].element_bytes = scalar_bytes(spec.column_indices.kind());
  arrays[SparseArray::tiles].element_bytes = sizeof(TileStart);
  arrays[SparseArray::split_rows].element_bytes = sizeof(SplitRow);
  arrays[SparseArray::carries].access = Access::scratch;
  arrays[SparseArray::y].access = spec.operands.reads_y ? Access::update : Access::overwrite;
  return {Plan(std::move(arrays), {"rows", "nonzeros", spec.operands.vectors > 1 ? "vectors" : ""}, budget,
               cut_reason)};
}

/// Appends the tiles of one step. `nonzeros` are those of `rows` and perhaps a few before, or a part of those
/// of a single row. The first tile has `used_entries` in the step before. Returns the same for the next step:
/// with that, rows are split where they would be if the two steps were one.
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
    // The rest of a tile that an earlier step began may be too short to hold a whole row.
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

struct SparseWindows {
  const SparseSpec& spec;
  const Budget& budget;
  const std::vector<Array>& arrays;

  [[nodiscard]] Window run(std::size_t array, const Interval& elements) const {
    const Region region = elements_region(elements, arrays[array].element_bytes);
    return elements.empty() ? Window{} : Window{region, budget.padded(region.row_bytes)};
  }

  /// The windows that are the same for every panel of vectors. Updates `used_entries` as append_tiles() does.
  StripWindows of_matrix(const Strip& strip, TileTables& tables, std::uint64_t& used_entries) const {
    const std::size_t first_tile = tables.starts.size();
    const std::size_t first_split = tables.split_rows.size();
    used_entries = append_tiles(spec, strip.rows, strip.nonzeros, tables, used_entries);
    StripWindows windows;
    windows[SparseArray::row_offsets] = run(SparseArray::row_offsets, {strip.rows.begin, strip.rows.end + 1});
    if (!strip.gathers_x)
      windows[SparseArray::column_indices] = run(SparseArray::column_indices, strip.nonzeros);
    windows[SparseArray::values] = run(SparseArray::values, strip.nonzeros);
    windows[SparseArray::tiles] = run(SparseArray::tiles, {first_tile, tables.starts.size()});
    windows[SparseArray::split_rows] = run(SparseArray::split_rows, {first_split, tables.split_rows.size()});
    return windows;
  }

  [[nodiscard]] StripWindows with_vectors(StripWindows windows, const Strip& strip,
                                          const Interval& vectors) const {
    if (windows[SparseArray::split_rows].device_bytes > 0) {
      // The last tile has no carry.
      const std::uint64_t carries = windows[SparseArray::tiles].region.row_bytes / sizeof(TileStart) - 2;
      windows[SparseArray::carries] = run(SparseArray::carries, {0, carries * vectors.size()});
    }
    if (strip.gathers_x) {
      // As if all of the gathered panels lay one after another, so that no two windows share a place.
      const std::uint64_t first =
          vectors.begin * spec.offset(spec.rows) + strip.nonzeros.begin * vectors.size();
      windows[SparseArray::gathered_x] =
          run(SparseArray::gathered_x, {first, first + strip.nonzeros.size() * vectors.size()});
    } else {
      windows[SparseArray::x] =
          block_window(spec.operands.x, strip.x_rows, vectors, spec.value_bytes, budget);
    }
    windows[SparseArray::y] = block_window(spec.operands.y, strip.rows, vectors, spec.value_bytes, budget);
    return windows;
  }
};

std::uint64_t total_bytes(const StripWindows& windows) {
  std::uint64_t bytes = 0;
  for (const Window& window : windows) bytes += window.device_bytes;
  return bytes;
}

/// Keeps the whole matrix if it fits, and else as many of its first strips as leave memory to stream the
/// rest.
void keep_what_fits(const SparseWindows& maker, const StripCut& cut, std::vector<StripWindows>& matrix) {
  std::uint64_t matrix_bytes = 0;
  for (const StripWindows& windows : matrix) matrix_bytes += total_bytes(windows);
  std::uint64_t vector_bytes = 0;
  std::uint64_t streaming_bytes = 0;
  for (std::size_t index = 0; index < matrix.size(); ++index) {
    const Strip& strip = cut.strips[index];
    const StripWindows step = maker.with_vectors(matrix[index], strip, {0, cut.panel_vectors});
    const std::uint64_t shared_bytes =
        strip.x_rows.size() == maker.spec.columns ? step[SparseArray::x].device_bytes : 0;
    vector_bytes = std::max(vector_bytes, total_bytes(step) - total_bytes(matrix[index]));
    streaming_bytes = std::max(
        streaming_bytes,
        shared_bytes + maker.budget.streaming_reserve_bytes(total_bytes(step) - shared_bytes, matrix_bytes));
  }
  std::uint64_t used_bytes =
      matrix_bytes + vector_bytes <= maker.budget.free_bytes() ? vector_bytes : streaming_bytes;
  for (StripWindows& windows : matrix) {
    used_bytes += total_bytes(windows);
    if (used_bytes > maker.budget.free_bytes()) return;
    for (Window& window : windows) window.kept = window.device_bytes > 0;
  }
}

void add_strip(const SparseWindows& maker, const StripWindows& matrix, const Strip& strip,
               const Interval& vectors, std::uint64_t used_entries, Plan& plan) {
  const Box box{strip.rows, strip.nonzeros, vectors};
  const StripWindows windows = maker.with_vectors(matrix, strip, vectors);
  const std::uint64_t first_nonzero = maker.spec.offset(strip.rows.begin);
  if (strip.nonzeros.begin <= first_nonzero) {
    plan.add_slice(box, windows);
    const bool goes_on = strip.nonzeros.end < maker.spec.offset(strip.rows.end);
    plan.last_part().reduction_order =
        SparseReductionOrder{used_entries, first_nonzero - strip.nonzeros.begin,
                             goes_on ? strip.nonzeros.size() : 0}
            .encode();
  } else {
    plan.add_step(box, windows);
  }
  Piece& part = plan.last_part();
  part.box[1].begin = first_nonzero;
  part.weight = saturating_multiply(part.box[0].size() + part.box[1].size(), vectors.size());
}

/// A piece's strips. They take only their own part of a large x, unless that would change their reduction
/// order, or would slow every product with a matrix that stays on the device.
StripCut strips_of(const SparseSpec& spec, const Budget& budget, const Piece& piece, const Request& request) {
  const std::uint64_t x_bytes = saturating_multiply(spec.columns, piece.box[2].size() * spec.value_bytes);
  const std::uint64_t allowed_bytes = saturating_multiply(request.most_input_bytes, 2);
  if (x_bytes > allowed_bytes && allowed_bytes < budget.free_bytes() && !spec.operands.x.on_device &&
      !spec.keeps_matrix) {
    Budget smaller = budget;
    smaller.memory_bytes = budget.reserved_bytes + allowed_bytes;
    StripCut cut = cut_into_strips(spec, smaller, piece, request.most_weight);
    if (!cut.moves_reduction_order) return cut;
  }
  return cut_into_strips(spec, budget, piece, request.most_weight);
}

SparsePlan plan_sparse_pieces(const SparseSpec& spec, const Budget& budget, const Request& request) {
  SparsePlan result = without_steps(spec, budget, "");
  const SparseWindows maker{spec, budget, result.plan.arrays()};
  struct Step {
    std::size_t piece;
    Interval vectors;
    std::uint64_t used_entries;
  };
  std::vector<Step> steps;
  std::vector<StripWindows> matrix;
  StripCut all;
  for (std::size_t index = 0; index < request.pieces.size(); ++index) {
    const Piece& piece = request.pieces[index];
    const StripCut cut = strips_of(spec, budget, piece, request);
    if (cut.moves_reduction_order || SparseReductionOrder::decode(piece).is_converted)
      result.plan.move_reduction_order();
    all.panel_vectors = std::max(all.panel_vectors, cut.panel_vectors);
    for (std::uint64_t first = piece.box[2].begin; first < piece.box[2].end; first += cut.panel_vectors) {
      std::uint64_t used_entries = SparseReductionOrder::decode(piece).used_tile_entries;
      for (const Strip& strip : cut.strips) {
        if (!strip.starts_within_tile) used_entries = 0;
        // Another kind of device has tiles of another size.
        used_entries = std::min(used_entries, spec.operands.tile_entries);
        steps.push_back(
            {index, {first, std::min(first + cut.panel_vectors, piece.box[2].end)}, used_entries});
        matrix.push_back(maker.of_matrix(strip, result.tables, used_entries));
        all.strips.push_back(strip);
      }
    }
  }
  if (spec.keeps_matrix) keep_what_fits(maker, all, matrix);
  for (std::size_t step = 0; step < steps.size(); ++step) {
    result.plan.begin_piece(steps[step].piece);
    add_strip(maker, matrix[step], all.strips[step], steps[step].vectors, steps[step].used_entries,
              result.plan);
  }
  result.strips = std::move(all.strips);
  return result;
}

}  // namespace

SparsePlan plan_sparse(const SparseSpec& spec, const Budget& budget, const Request& request) {
  if (!request.pieces.empty()) return plan_sparse_pieces(spec, budget, request);
  const std::uint64_t vector_count = spec.operands.vectors;
  StripCut cut = spec.rows > 0 && vector_count > 0 ? cut_into_strips(spec, budget) : StripCut{};
  SparsePlan result = without_steps(spec, budget, cut.reason);
  if (cut.strips.empty()) return result;
  const SparseWindows maker{spec, budget, result.plan.arrays()};

  std::vector<StripWindows> matrix;
  matrix.reserve(cut.strips.size());
  for (const Strip& strip : cut.strips) {
    std::uint64_t used_entries = 0;
    matrix.push_back(maker.of_matrix(strip, result.tables, used_entries));
  }
  if (spec.keeps_matrix) keep_what_fits(maker, cut, matrix);

  result.plan.reserve(cut.strips.size() * divide_up(vector_count, cut.panel_vectors));
  for (std::uint64_t first = 0; first < vector_count; first += cut.panel_vectors) {
    const Interval vectors{first, std::min(first + cut.panel_vectors, vector_count)};
    for (std::size_t index = 0; index < cut.strips.size(); ++index)
      add_strip(maker, matrix[index], cut.strips[index], vectors, 0, result.plan);
  }
  result.strips = std::move(cut.strips);
  return result;
}

}  // namespace clfit::plan
