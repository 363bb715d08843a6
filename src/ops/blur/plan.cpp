#include "ops/blur/plan.hpp"

#include <fmt/format.h>

#include <array>
#include <map>
#include <optional>
#include <tuple>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "plan/range/cutter.hpp"

namespace clfit::ops {
namespace {

using plan::Extents;

/// The pixels of an image that a box of results touches. The box has columns in dimension 0 and rows in 1.
class HaloSummary : public plan::BlockSummary {
 public:
  HaloSummary(plan::Access access, const BlurSpec& spec, const ImagePlacement& image, BlurAxis x, BlurAxis y)
      : BlockSummary(access, spec.pixel_bytes(),
                     {{image.stride_samples * spec.sample_bytes, 0b10}, {spec.pixel_bytes(), 0b01}}),
        x_(x),
        y_(y) {}

  void find_block(const Box& box, std::span<Interval> block) const override {
    block[0] = y_.halo_of(box[1]);
    block[1] = x_.halo_of(box[0]);
  }
  void find_widest_block(const Box& /*box*/, const Extents& tile, std::span<Interval> block) const override {
    block[0] = {0, y_.reach_of(tile[1])};
    block[1] = {0, x_.reach_of(tile[0])};
  }

 private:
  BlurAxis x_;
  BlurAxis y_;
};

[[noreturn]] void refuse_blur_steps(const std::string& job, std::uint64_t steps, const char* other_fix) {
  refuse(FindingId::does_not_fit, fmt::format("{} {} steps; the limit is {}.", job, steps, plan::most_steps),
         Fix("raise {} and {}", {{Option::memory}, {Option::max_alloc}}) + other_fix);
}

/// Plans the pages of one format, which all get the same tile.
class PagePlanner {
 public:
  /// No box will have more than `most_rows`. All references must outlive this.
  PagePlanner(const BlurSpec& spec, std::uint64_t most_rows, BlurPlan& result)
      : spec_(spec), budget_(result.plan.budget()), result_(result) {
    range_.longest = choose_tile();
    if (const std::uint64_t steps = page_steps(); steps > plan::most_steps) {
      refuse_blur_steps(fmt::format("with {} of device memory and buffers of {}, an image of {} x {} takes",
                                    format_bytes(budget_.free_bytes()), format_bytes(budget_.max_alloc_bytes),
                                    spec_.x.pixels, spec_.y.pixels),
                        steps, ".");
    }
    step_windows_ = scratch({range_.longest[0], std::min(range_.longest[1], most_rows)});
  }

  /// Adds the slices of a box of the plan. Returns false if it adds none, since they would be too many.
  bool add(const Box& box, std::uint64_t page_offset_bytes, std::uint64_t most_weight) {
    page_ = box[2];
    page_offset_bytes_ = page_offset_bytes;
    const Box tile{box[1], box[0], {0, 1}};
    if (most_weight != unlimited || tile[0].size() > range_.longest[0] || tile[1].size() > range_.longest[1])
      return cutter_.cut(tile, {.most_weight = most_weight});
    // A box within one tile needs no search, which spares a small blur most of its planning.
    windows_.find(tile);
    add_tile(tile);
    return true;
  }

  [[nodiscard]] std::uint64_t page_steps() const { return step_count(range_.longest); }

 private:
  using StepWindows = std::array<plan::Window, BlurArray::count>;

  [[nodiscard]] bool is_fused() const { return step_rows_ == 0; }
  [[nodiscard]] std::uint64_t source_bytes(std::uint64_t pixels) const {
    if (spec_.source.place == ImagePlace::device) return 0;
    return budget_.padded(saturating_multiply(pixels, spec_.pixel_bytes()));
  }
  [[nodiscard]] std::uint64_t steps_in(const Extents& tile) const {
    return is_fused() ? 1 : divide_up(spec_.y.reach_of(tile[1]), step_rows_);
  }

  [[nodiscard]] std::uint64_t step_count(const Extents& tile) const {
    return saturating_multiply(divide_up(spec_.x.pixels, tile[0]) * divide_up(spec_.y.pixels, tile[1]),
                               steps_in(tile));
  }

  void set_step_rows(std::uint64_t rows) {
    step_rows_ = rows;
    // With two passes the source's halo comes in parts, so overhead() counts its buffer.
    range_.arrays[BlurArray::source].needs_buffer = is_fused() && source_bytes(1) > 0;
  }

  /// Returns the windows that all steps share.
  [[nodiscard]] StepWindows scratch(const Extents& tile) const {
    const auto window_of = [&](std::uint64_t rows, std::uint64_t samples, std::uint64_t offset_bytes = 0) {
      const std::uint64_t bytes = saturating_multiply(rows, samples * spec_.float_bytes);
      return plan::Window{{offset_bytes, bytes}, budget_.padded(bytes)};
    };
    StepWindows windows;
    if (!is_fused() || spec_.fusion == Fusion::with_taps_array)
      windows[BlurArray::taps] = window_of(1, spec_.x.taps + spec_.y.taps, spec_.taps_offset_bytes);
    if (is_fused()) return windows;
    const std::uint64_t rows = spec_.y.reach_of(tile[1]);
    windows[BlurArray::padded] = window_of(std::min(step_rows_, rows), spec_.padded_samples(tile[0]));
    windows[BlurArray::filtered] = window_of(rows, spec_.filtered_samples(tile[0]));
    return windows;
  }

  [[nodiscard]] plan::TileOverhead overhead(const Extents& tile) const {
    plan::TileOverhead overhead;
    for (const plan::Window& window : scratch(tile)) overhead.scratch.add(window.device_bytes);
    const std::uint64_t rows = spec_.y.reach_of(tile[1]);
    const std::uint64_t columns = spec_.x.reach_of(tile[0]);
    if (!is_fused()) overhead.scratch.add(source_bytes(std::min(step_rows_, rows) * columns));
    // The kernels read the halo wherever it is. Two passes also write and read two scratch images, and start
    // twice as many kernels.
    const std::uint64_t sample_bytes =
        (range_.arrays[BlurArray::source].needs_buffer ? 0 : spec_.sample_bytes) +
        (is_fused() ? 0 : 4 * spec_.float_bytes);
    overhead.cost_bytes =
        static_cast<double>(rows * columns) * static_cast<double>(spec_.channels * sample_bytes) +
        (is_fused() ? 0 : static_cast<double>(2 * steps_in(tile) - 1) * plan::step_cost_bytes);
    return overhead;
  }

  [[nodiscard]] plan::TileSearch search() {
    return {windows_, {Interval{0, spec_.x.pixels}, {0, spec_.y.pixels}, {0, 1}}};
  }

  /// Takes the whole image if it fits; else strips, unless they would be mostly halo; else tiles.
  Extents choose_tile() {
    set_step_rows(spec_.fusion == Fusion::none ? unlimited : 0);
    range_.granule[0] = unlimited;
    const plan::TileSearch strips = search();
    if (strips.fits(strips.largest(), spec_.preferred_step_bytes)) return strips.largest();
    const auto strip_of = [&](std::uint64_t rows) {
      return Extents{spec_.x.pixels, std::min(rows, spec_.y.pixels), 1};
    };
    const std::uint64_t most_bytes =
        std::max(spec_.preferred_step_bytes, strips.need(strip_of(2 * spec_.y.taps)).total_bytes);
    if (strips.fits(strips.largest(), most_bytes)) return strips.largest();
    if (result_.plan.cut_reason().empty()) {
      const std::string limits = broken_limits(strips.need(strips.largest()), "the image", budget_);
      result_.plan.set_cut_reason(
          limits.empty() ? fmt::format("choice (steps of about {} overlap, and need less memory)",
                                       format_bytes(most_bytes))
                         : limits);
    }
    // If three strips fit at once, one uploads while one computes and one downloads.
    const std::uint64_t overlapped_bytes = spec_.is_in_place ? unlimited : budget_.free_bytes() / 3;
    for (const std::uint64_t bytes : {std::min(most_bytes, overlapped_bytes), most_bytes}) {
      if (!strips.fits(strip_of(spec_.y.taps), bytes)) continue;
      if (const std::optional<Extents> strip = strips.cheapest(bytes)) return *strip;
    }
    range_.granule[0] = 1;
    return cheapest_tile();
  }

  /// TileSearch gives no tile beyond the limit of steps, but the refusal says how many there would be.
  [[nodiscard]] Extents tile_with_fewest_steps(const plan::TileSearch& tiles) const {
    Extents best{1, 1, 1};
    for (std::uint64_t rows = 1; rows <= tiles.largest()[1] && tiles.fits({1, rows, 1}, unlimited);
         rows *= 2) {
      const auto fits = [&](std::uint64_t columns) { return tiles.fits({columns, rows, 1}, unlimited); };
      const Extents tile{largest_where(1, spec_.x.pixels, fits), rows, 1};
      if (step_count(tile) < step_count(best)) best = tile;
    }
    return best;
  }

  /// Compares the fused kernel with two passes over 1, 2, 4... rows at a time, each with its best tile.
  Extents cheapest_tile() {
    if (spec_.source.place == ImagePlace::stream) {
      // The host holds a stream's rows at their full width, however narrow the tiles are.
      range_.longest[1] =
          std::max(spec_.preferred_step_bytes / (spec_.x.pixels * spec_.pixel_bytes()), spec_.y.taps / 2 + 1);
    }
    const plan::TileSearch tiles = search();
    std::optional<std::tuple<std::uint64_t, double, std::uint64_t, Extents>> best;
    plan::MemoryNeed least{unlimited};
    for (std::uint64_t rows = spec_.fusion == Fusion::none ? 1 : 0; rows < 2 * spec_.y.pixels;
         rows += std::max<std::uint64_t>(rows, 1)) {
      set_step_rows(rows);
      const plan::MemoryNeed need = tiles.need({1, 1, 1});
      if (need.total_bytes <= least.total_bytes) least = need;
      if (!budget_.admits(need)) continue;
      std::optional<Extents> tile = tiles.cheapest(unlimited);
      if (!tile) tile = tile_with_fewest_steps(tiles);
      // The cost decides among tiles within the limit of steps. Beyond it, the fewest steps do.
      const std::tuple choice{std::max<std::uint64_t>(step_count(*tile), plan::most_steps),
                              tiles.cost_bytes(*tile), rows, *tile};
      best = std::min(choice, best.value_or(choice));
    }
    if (!best) {
      refuse_to_fit(least, budget_,
                    fmt::format("each result takes {} taps along its row and {} down its column.",
                                spec_.x.taps, spec_.y.taps));
    }
    set_step_rows(std::get<2>(*best));
    return std::get<3>(*best);
  }

  /// Adds one slice, with a step for each part of its halo rows. The last step has the target's window.
  void add_tile(const Box& tile) {
    const Box box{tile[1], tile[0], page_};
    const std::span<const Interval> halo = source_.block_of(tile);
    const Interval halo_rows = halo[0];
    const Interval halo_columns = halo[1];
    const std::uint64_t step_rows = is_fused() ? halo_rows.size() : std::min(step_rows_, halo_rows.size());
    plan::Window& source = step_windows_[BlurArray::source] = windows_.found()[BlurArray::source];
    plan::Window& target = step_windows_[BlurArray::target] = {};
    // The cutter may have taken back the steps of an earlier attempt.
    result_.steps.resize(result_.plan.step_count());
    for (std::uint64_t done = 0; done < halo_rows.size(); done += step_rows) {
      const std::uint64_t first_row = (halo_rows.begin + done) % spec_.y.pixels;
      const Interval rows{first_row, first_row + std::min(step_rows, halo_rows.size() - done)};
      const bool is_last = done + step_rows >= halo_rows.size();
      if (!is_fused()) {
        source = {source_.runs_of(std::array{rows, halo_columns}).value_or(Region{}),
                  source_bytes(rows.size() * halo_columns.size())};
      }
      source.region.offset_bytes += page_offset_bytes_;
      if (is_last) {
        target = windows_.found()[BlurArray::target];
        target.region.offset_bytes += page_offset_bytes_;
      }
      if (done == 0) {
        result_.plan.add_slice(box, step_windows_);
      } else {
        result_.plan.add_step(box, step_windows_);
      }
      result_.steps.push_back({rows, halo_columns, done, is_last, is_fused()});
      result_.wraps_round |= rows.end > spec_.y.pixels || halo_columns.end > spec_.x.pixels;
    }
  }

  const BlurSpec& spec_;
  const plan::Budget& budget_;
  BlurPlan& result_;
  HaloSummary source_{plan::Access::read, spec_, spec_.source, spec_.x, spec_.y};
  HaloSummary target_{plan::Access::overwrite, spec_, spec_.target, {spec_.x.pixels}, {spec_.y.pixels}};
  plan::RangeSpec range_{.arrays = {{&source_}, {&target_, spec_.target.place != ImagePlace::device}},
                         .shortest_for_weight = {unlimited, spec_.y.taps},
                         .overhead = [this](const Extents& tile) { return overhead(tile); }};
  plan::RangeWindows windows_{range_, budget_};
  plan::RangeCutter cutter_{windows_, result_.plan, [this](const Box& box) { add_tile(box); }};
  /// Is zero if one kernel does both passes. Otherwise the pass along the rows takes this many of them in a
  /// step, and the pass down the columns follows in the slice's last step.
  std::uint64_t step_rows_ = 0;
  StepWindows step_windows_;
  Interval page_;
  std::uint64_t page_offset_bytes_ = 0;
};

}  // namespace

BlurPlan plan_blur(std::size_t page_count, const std::function<BlurPage(std::size_t)>& page_at,
                   const plan::Budget& budget, const plan::Request& request) {
  const BlurSpec& first = *page_at(0).spec;
  const bool is_stack = page_count > 1;
  BlurPlan result{.plan = plan::Plan({{"source", plan::Access::read, first.sample_bytes},
                                      {"target", plan::Access::overwrite, first.sample_bytes},
                                      {"taps", plan::Access::read, first.float_bytes},
                                      {"padded", plan::Access::scratch, first.float_bytes},
                                      {"filtered", plan::Access::scratch, first.float_bytes}},
                                     {"rows", "columns", is_stack ? "pages" : ""}, budget, "")};
  const bool is_whole = request.pieces.empty();
  const std::uint64_t most_rows = is_whole ? unlimited : plan::largest_sides(request.pieces)[0];
  std::map<const BlurSpec*, PagePlanner> planners;
  for (std::size_t part = 0; part < (is_whole ? page_count : request.pieces.size()); ++part) {
    const std::size_t page = is_whole ? part : page_of(request.pieces[part].box);
    const auto [spec, offset_bytes] = page_at(page);
    if (spec->x.pixels == 0 || spec->y.pixels == 0) continue;
    const Box all{
        Interval{0, spec->y.pixels}, {0, spec->x.pixels}, is_stack ? Interval{page, page + 1} : Interval{}};
    if (!is_whole) result.plan.begin_piece(part);
    PagePlanner& planner = planners.try_emplace(spec, *spec, most_rows, result).first->second;
    const bool is_added = planner.add(is_whole ? all : request.pieces[part].box, offset_bytes,
                                      is_whole ? unlimited : request.most_weight);
    const std::uint64_t steps = result.plan.step_count() + (is_added ? 0 : planner.page_steps());
    if (!is_added || steps > plan::most_steps)
      refuse_blur_steps(fmt::format("the first {} of {} pages take", page + 1, page_count), steps,
                        ", or split the stack.");
  }
  if (is_stack && result.plan.cut_reason().empty()) result.plan.set_cut_reason("the image's pages");
  return result;
}

}  // namespace clfit::ops
