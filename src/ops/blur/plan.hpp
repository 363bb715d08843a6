// Plans a separable filter: strips or tiles, each with its halo.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "model/plan.hpp"

namespace clfit::ops {

/// The arrays of a blur's plan, in order. The last three have windows only where the kernels need them.
struct BlurArray {
  enum : std::size_t { source, target, taps, padded, filtered, count };
};

struct BlurAxis {
  std::uint64_t pixels = 0;
  std::uint64_t taps = 1;
  bool wraps = false;

  /// The most pixels that `count` adjacent results read.
  [[nodiscard]] constexpr std::uint64_t reach_of(std::uint64_t count) const {
    return std::min(count + taps / 2 * 2, pixels);
  }

  /// The pixels that `results` read, including those that a border reflects. On an axis that wraps, the
  /// interval may end past the last pixel, and then continues at the first.
  [[nodiscard]] constexpr Interval halo_of(const Interval& results) const {
    const std::uint64_t radius = taps / 2;
    if (!wraps)
      return {results.begin - std::min(results.begin, radius), std::min(results.end + radius, pixels)};
    const std::uint64_t count = reach_of(results.size());
    const std::uint64_t begin = count == pixels ? 0 : (results.begin + pixels - radius) % pixels;
    return {begin, begin + count};
  }
};

enum class ImagePlace {
  host,
  device,
  stream,  ///< Rows are read or written in order, and the host holds only a band of them.
};

struct ImagePlacement {
  ImagePlace place = ImagePlace::host;
  std::uint64_t stride_samples = 0;
};

/// The kernels that a device has for doing both passes at once.
enum class Fusion { none, with_taps_array, with_built_in_taps };

struct BlurSpec {
  BlurAxis x;
  BlurAxis y;
  std::uint64_t channels = 1;
  std::uint64_t sample_bytes = 4;
  std::uint64_t float_bytes = 4;        ///< The size of the float type that sums use.
  std::uint64_t taps_offset_bytes = 0;  ///< The taps start here in an array that all pages share.
  ImagePlacement source;
  ImagePlacement target;
  Fusion fusion = Fusion::none;
  std::uint64_t lanes = 1;  ///< Rows of scratch hold a multiple of this many samples.
  /// A step above this size is cut although it would fit, as far as the halos leave that worthwhile.
  std::uint64_t preferred_step_bytes = unlimited;
  /// The device works in the host's memory, so no transfer overlaps a kernel.
  bool is_in_place = false;

  [[nodiscard]] constexpr std::uint64_t pixel_bytes() const { return channels * sample_bytes; }
  /// The lengths of a scratch row, before and after the pass along it, for `columns` results.
  [[nodiscard]] constexpr std::uint64_t padded_samples(std::uint64_t columns) const {
    return round_up(filtered_samples(columns) + (x.taps - 1) * channels, lanes);
  }
  [[nodiscard]] constexpr std::uint64_t filtered_samples(std::uint64_t columns) const {
    return round_up(columns * channels, lanes);
  }
};

/// The pixels that a step reads, in the form of BlurAxis::halo_of().
struct BlurStep {
  Interval source_rows;
  Interval source_columns;
  /// Counts the halo rows that earlier steps of the slice have filtered.
  std::uint64_t earlier_rows = 0;
  bool is_last = true;
  bool is_fused = true;
};

/// A step's box is the rows and columns of its slice's results, and its page if there are several. Slices go
/// from left to right, then down, then on to the next page, which is the order that streamed rows need.
struct BlurPlan {
  plan::Plan plan;
  std::vector<BlurStep> steps;
  /// Is set if some window wraps round an edge of the source, so that the host must gather it.
  bool wraps_round = false;
};

constexpr std::size_t page_of(const Box& box) { return box[2].begin; }

/// One image of a stack. Pages that are alike share a spec, and so the search for their tiles.
struct BlurPage {
  const BlurSpec* spec = nullptr;
  std::uint64_t offset_bytes = 0;  ///< The page starts here in the source and in the target.
};

/// There is at least one page. `page_at` is asked only about the first and those that the request names.
BlurPlan plan_blur(std::size_t page_count, const std::function<BlurPage(std::size_t)>& page_at,
                   const plan::Budget& budget, const plan::Request& request = {});

}  // namespace clfit::ops
