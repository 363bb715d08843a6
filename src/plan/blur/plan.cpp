#include "plan/blur/plan.hpp"

#include <fmt/format.h>

#include <map>

#include "base/error.hpp"
#include "plan/blur/tiles.hpp"

namespace clfit::plan {
namespace {

std::vector<Array> blur_arrays(const BlurSpec& job) {
  return {{"source", Access::read, job.sample_bytes},
          {"target", Access::overwrite, job.sample_bytes},
          {"taps", Access::read, job.real_bytes},
          {"padded", Access::scratch, job.real_bytes},
          {"filtered", Access::scratch, job.real_bytes}};
}

struct BlurWindows {
  const BlurSpec& job;
  const Budget& budget;
  Interval page;
  std::uint64_t page_offset_bytes;

  [[nodiscard]] Window pixels(const ImagePlacement& image, const Interval& rows,
                              const Interval& columns) const {
    const std::uint64_t pitch_bytes = image.stride_samples * job.sample_bytes;
    const Region region =
        Region{page_offset_bytes + rows.begin * pitch_bytes + columns.begin * job.pixel_bytes(),
               columns.size() * job.pixel_bytes()}
            .repeated(rows.size(), pitch_bytes);
    return {region, image.place == ImagePlacement::Place::device ? 0 : budget.padded(region.size_bytes())};
  }

  [[nodiscard]] Window reals(std::uint64_t count) const {
    return {elements_region({0, count}, job.real_bytes), budget.padded(count * job.real_bytes)};
  }

  /// The windows that all steps share.
  [[nodiscard]] std::array<Window, BlurArray::count> shared(const BlurTile& tile) const {
    std::array<Window, BlurArray::count> windows;
    if (!tile.is_fused() || job.fusion == Fusion::with_taps_array) {
      windows[BlurArray::taps] = reals(job.x.taps + job.y.taps);
      windows[BlurArray::taps].region.offset_bytes = job.taps_offset_bytes;
    }
    if (tile.is_fused()) return windows;
    const std::uint64_t rows = job.y.reach_of(tile.rows);
    windows[BlurArray::padded] = reals(std::min(tile.step_rows, rows) * job.padded_samples(tile.columns));
    windows[BlurArray::filtered] = reals(rows * job.filtered_samples(tile.columns));
    return windows;
  }
};

void add_tile(const BlurWindows& maker, const BlurTile& tile, const Interval& rows, const Interval& columns,
              BlurPlan& result) {
  const BlurSpec& job = maker.job;
  const Interval halo_rows = job.y.halo_of(rows);
  const Interval halo_columns = job.x.halo_of(columns);
  const std::uint64_t step_rows = tile.is_fused() ? halo_rows.size() : tile.step_rows;
  auto windows = maker.shared(tile);
  for (std::uint64_t done = 0; done < halo_rows.size(); done += step_rows) {
    const std::uint64_t first_row = (halo_rows.begin + done) % job.y.pixels;
    const BlurStep step{{first_row, first_row + std::min(step_rows, halo_rows.size() - done)},
                        halo_columns,
                        done,
                        done + step_rows >= halo_rows.size(),
                        tile.is_fused()};
    windows[BlurArray::source] = maker.pixels(job.source, step.source_rows, halo_columns);
    if (step.is_last) windows[BlurArray::target] = maker.pixels(job.target, rows, columns);
    if (done == 0) {
      result.plan.add_slice({rows, columns, maker.page}, windows);
    } else {
      result.plan.add_step({rows, columns, maker.page}, windows);
    }
    result.steps.push_back(step);
    result.wraps_round |= step.source_rows.end > job.y.pixels || halo_columns.end > job.x.pixels;
  }
}

void add_tiles(const BlurWindows& maker, const BlurTile& tile, const Box& box, std::uint64_t most_pixels,
               BlurPlan& result) {
  const auto& [rows, columns, unused] = box;
  // Strips that are thin beside their halos would be mostly waste.
  const std::uint64_t most_rows = std::min(
      tile.rows, std::max(divide_up(most_pixels, std::min(tile.columns, columns.size())), maker.job.y.taps));
  const std::uint64_t tile_rows = divide_up(rows.size(), divide_up(rows.size(), most_rows));
  for (std::uint64_t row = rows.begin; row < rows.end; row += tile_rows) {
    for (std::uint64_t column = columns.begin; column < columns.end; column += tile.columns) {
      add_tile(maker, tile, {row, std::min(row + tile_rows, rows.end)},
               {column, std::min(column + tile.columns, columns.end)}, result);
    }
  }
}

}  // namespace

BlurPlan plan_blur(std::size_t page_count, const std::function<BlurPage(std::size_t)>& page_at,
                   const Budget& budget, const Request& request) {
  const bool is_whole = request.pieces.empty();
  const std::size_t part_count = is_whole ? page_count : request.pieces.size();
  const auto page_of_part = [&](std::size_t part) {
    return is_whole ? part : page_of(request.pieces[part].box);
  };
  std::map<const BlurSpec*, BlurTile> tiles;
  std::string reason;
  for (std::size_t part = 0; part < part_count; ++part) {
    const BlurSpec* job = page_at(page_of_part(part)).job;
    if (job->x.pixels == 0 || job->y.pixels == 0 || tiles.contains(job)) continue;
    const BlurCut cut = cut_into_tiles(*job, budget);
    tiles[job] = cut.tile;
    if (reason.empty()) reason = cut.reason;
  }
  const bool is_stack = page_count > 1;
  if (reason.empty() && is_stack) reason = "the image's pages";

  BlurPlan result{.plan = Plan(blur_arrays(*page_at(0).job), {"rows", "columns", is_stack ? "pages" : ""},
                               budget, reason)};
  const std::uint64_t most_rows = is_whole ? unlimited : largest_sides(request.pieces)[0];
  for (std::size_t part = 0; part < part_count; ++part) {
    const std::size_t page = page_of_part(part);
    const auto [job, offset_bytes] = page_at(page);
    if (!tiles.contains(job)) continue;
    BlurTile tile = tiles[job];
    tile.rows = std::min(tile.rows, most_rows);
    const BlurWindows maker{*job, budget, is_stack ? Interval{page, page + 1} : Interval{}, offset_bytes};
    if (!is_whole) {
      result.plan.begin_piece(part);
      add_tiles(maker, tile, request.pieces[part].box, request.most_weight, result);
      continue;
    }
    add_tiles(maker, tile, {Interval{0, job->y.pixels}, {0, job->x.pixels}}, unlimited, result);
    if (result.steps.size() > most_blur_steps) {
      refuse(FindingId::does_not_fit,
             fmt::format("the first {} of {} pages take {} steps; the limit is {}.", page + 1, page_count,
                         result.steps.size(), most_blur_steps),
             "raise --memory and --max-alloc, or split the stack.");
    }
  }
  return result;
}

}  // namespace clfit::plan
