#include "plan/blur/tiles.hpp"

#include <fmt/format.h>

#include <optional>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace clfit::plan {
namespace {

using Place = ImagePlacement::Place;

/// Starting a step takes about as long as moving this much.
constexpr double step_cost_bytes = 256_KiB;

class TileSearch {
 public:
  TileSearch(const BlurSpec& job, const Budget& budget) : job_(job), budget_(budget) {}

  /// Both passes at once if the device can; else all of a tile's rows in one step.
  [[nodiscard]] BlurTile plain(std::uint64_t rows, std::uint64_t columns) const {
    return {rows, columns, job_.fusion == Fusion::none ? job_.y.reach_of(rows) : 0};
  }

  [[nodiscard]] MemoryNeed footprint(const BlurTile& tile) const {
    MemoryNeed footprint;
    const auto add = [&](std::uint64_t rows, std::uint64_t row_bytes) {
      footprint.add(budget_.padded(saturating_multiply(rows, row_bytes)));
    };
    const std::uint64_t source_rows = job_.y.reach_of(tile.rows);
    const std::uint64_t step_rows = tile.is_fused() ? source_rows : std::min(tile.step_rows, source_rows);
    if (job_.source.place != Place::device)
      add(step_rows, job_.x.reach_of(tile.columns) * job_.pixel_bytes());
    if (job_.target.place != Place::device) add(tile.rows, tile.columns * job_.pixel_bytes());
    if (!tile.is_fused() || job_.fusion == Fusion::with_taps_array)
      add(job_.x.taps + job_.y.taps, job_.real_bytes);
    if (!tile.is_fused()) {
      add(step_rows, job_.padded_samples(tile.columns) * job_.real_bytes);
      add(source_rows, job_.filtered_samples(tile.columns) * job_.real_bytes);
    }
    return footprint;
  }

  [[nodiscard]] bool fits(const BlurTile& tile, std::uint64_t most_bytes = unlimited) const {
    const MemoryNeed needed = footprint(tile);
    return budget_.admits(needed) && needed.total_bytes <= most_bytes;
  }

  /// The preferred size, or more if strips of that size would be thin beside their halos.
  [[nodiscard]] std::uint64_t worthwhile_bytes() const {
    const BlurTile thick = plain(std::min(2 * job_.y.taps, job_.y.pixels), job_.x.pixels);
    return std::max(job_.preferred_step_bytes, footprint(thick).total_bytes);
  }

  /// The tallest strips within `most_bytes`, if they are at least as tall as their halos.
  [[nodiscard]] std::optional<BlurTile> strips(std::uint64_t most_bytes) const {
    const auto fit = [&](std::uint64_t rows) { return fits(plain(rows, job_.x.pixels), most_bytes); };
    const std::uint64_t fewest_rows = std::min(job_.y.taps, job_.y.pixels);
    if (!fit(fewest_rows)) return std::nullopt;
    return plain(largest_where(fewest_rows, job_.y.pixels, fit), job_.x.pixels);
  }

  [[nodiscard]] std::optional<BlurTile> cheapest_tiles() const {
    std::optional<BlurTile> best;
    const auto consider = [&](std::uint64_t columns, std::uint64_t step_rows) {
      const auto fit = [&](std::uint64_t rows) { return fits({rows, columns, step_rows}); };
      if (!fit(1)) return;
      const BlurTile tile{largest_where(1, tallest_tile_rows(), fit), columns, step_rows};
      if (!best || cost_bytes(tile) < cost_bytes(*best)) best = tile;
    };
    for (std::uint64_t columns = job_.x.pixels; columns > 0; columns = columns * 3 / 4) {
      const std::uint64_t even_columns = divide_up(job_.x.pixels, divide_up(job_.x.pixels, columns));
      if (job_.fusion != Fusion::none) consider(even_columns, 0);
      for (std::uint64_t rows = job_.y.pixels; rows > 0; rows /= 2) consider(even_columns, rows);
    }
    return best;
  }

  [[nodiscard]] std::uint64_t step_count(const BlurTile& tile) const {
    return saturating_multiply(tile_count(tile),
                               tile.is_fused() ? 1 : divide_up(job_.y.reach_of(tile.rows), tile.step_rows));
  }

  [[noreturn]] void refuse_budget() const {
    MemoryNeed smallest = footprint({1, 1, 1});
    if (job_.fusion != Fusion::none && footprint({1, 1, 0}).total_bytes < smallest.total_bytes)
      smallest = footprint({1, 1, 0});
    refuse_to_fit(smallest, budget_,
                  fmt::format("each result takes {} taps along its row and {} down its column.", job_.x.taps,
                              job_.y.taps));
  }

 private:
  /// The host holds a stream's rows at their full width, however narrow the tiles are.
  [[nodiscard]] std::uint64_t tallest_tile_rows() const {
    if (job_.source.place != Place::stream) return job_.y.pixels;
    const std::uint64_t band_rows = job_.preferred_step_bytes / (job_.x.pixels * job_.pixel_bytes());
    return std::min(std::max(band_rows, job_.y.taps / 2 + 1), job_.y.pixels);
  }

  [[nodiscard]] std::uint64_t tile_count(const BlurTile& tile) const {
    return divide_up(job_.y.pixels, tile.rows) * divide_up(job_.x.pixels, tile.columns);
  }

  [[nodiscard]] double cost_bytes(const BlurTile& tile) const {
    // Two passes write and read two scratch images, and start more kernels.
    const std::uint64_t sample_bytes = job_.sample_bytes + (tile.is_fused() ? 0 : 4 * job_.real_bytes);
    const std::uint64_t samples = job_.y.reach_of(tile.rows) * job_.x.reach_of(tile.columns) * job_.channels;
    return static_cast<double>(tile_count(tile)) * static_cast<double>(samples) *
               static_cast<double>(sample_bytes) +
           static_cast<double>(step_count(tile)) * step_cost_bytes * (tile.is_fused() ? 1 : 2);
  }

  const BlurSpec& job_;
  const Budget& budget_;
};

}  // namespace

BlurCut cut_into_tiles(const BlurSpec& job, const Budget& budget) {
  const TileSearch search(job, budget);
  const BlurTile whole = search.plain(job.y.pixels, job.x.pixels);
  const std::uint64_t most_bytes = search.worthwhile_bytes();
  if (search.fits(whole, most_bytes)) return {whole};

  // With room for three strips, one uploads while one computes and one downloads.
  std::optional<BlurTile> tile;
  if (!job.is_in_place) tile = search.strips(std::min(most_bytes, budget.free_bytes() / 3));
  if (!tile) tile = search.strips(most_bytes);
  if (!tile) tile = search.cheapest_tiles();
  if (!tile) search.refuse_budget();
  if (search.step_count(*tile) > most_blur_steps) {
    refuse(FindingId::does_not_fit,
           fmt::format("with {} of device memory and buffers of {}, an image of {} x {} takes {} steps; the "
                       "limit is {}.",
                       format_bytes(budget.free_bytes()), format_bytes(budget.max_alloc_bytes), job.x.pixels,
                       job.y.pixels, search.step_count(*tile), most_blur_steps),
           "raise --memory and --max-alloc.");
  }
  // As many tiles, but of even height.
  tile->rows = divide_up(job.y.pixels, divide_up(job.y.pixels, tile->rows));

  const std::string limits = broken_limits(search.footprint(whole), "the image", budget);
  return {*tile, limits.empty() ? fmt::format("choice (steps of about {} overlap, and need less memory)",
                                              format_bytes(most_bytes))
                                : limits};
}

}  // namespace clfit::plan
