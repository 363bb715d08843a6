// A separable filter as the planner sees it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/arithmetic.hpp"
#include "base/region.hpp"

namespace clfit::plan {

/// The arrays of a blur's plan, in order. The last three serve only where kernels ask for them.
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

  /// The pixels that `results` read. Reflected ones lie among them. On an axis that wraps the interval may
  /// end past the last pixel, and then goes on at the first.
  [[nodiscard]] constexpr Interval halo_of(const Interval& results) const {
    const std::uint64_t radius = taps / 2;
    if (!wraps)
      return {results.begin - std::min(results.begin, radius), std::min(results.end + radius, pixels)};
    const std::uint64_t count = reach_of(results.size());
    const std::uint64_t begin = count == pixels ? 0 : (results.begin + pixels - radius) % pixels;
    return {begin, begin + count};
  }
};

struct ImagePlacement {
  enum class Place {
    host,
    device,
    stream,  ///< Its rows come or go in order, so the host holds a band of them.
  };

  Place place = Place::host;
  std::uint64_t stride_samples = 0;
};

/// The kernels that a device has for doing both passes at once.
enum class Fusion { none, with_taps_array, with_built_in_taps };

struct BlurSpec {
  BlurAxis x;
  BlurAxis y;
  std::uint64_t channels = 1;
  std::uint64_t sample_bytes = 4;
  std::uint64_t real_bytes = 4;         ///< Of the type that sums are in.
  std::uint64_t taps_offset_bytes = 0;  ///< Where the taps start in their array, which pages share.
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

}  // namespace clfit::plan
