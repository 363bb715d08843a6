// The images that one blur goes through, and where they are.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "clfit/blur.hpp"
#include "ops/blur/pixels.hpp"
#include "plan/blur/spec.hpp"

namespace clfit::ops {

/// The size, the pixels and the filter of a page.
struct PageFormat {
  std::size_t rows = 0;
  std::size_t columns = 0;
  PixelFormat pixels;
  SeparableFilter filter;
};

/// Pages that are alike share a format, so that its tiles are chosen and its kernels are made once.
struct ImageStack {
  std::vector<PageFormat> formats;
  /// Each page's index in `formats`. There is at least one page.
  std::vector<std::size_t> pages;
};

/// A stack whose pages follow one another in an array. Only a single page may be on a device or have gaps
/// between its rows; a stride of zero means that there are none.
struct StackArray {
  detail::Storage storage;
  plan::ImagePlacement placement;
};

/// A stack that arrives and leaves as whole rows without gaps.
struct RowStream {
  /// On one device, asked for each row once and in order, except that an axis that wraps starts with its last
  /// rows and ends with its first, and that slices which are planned again go back.
  std::function<void(std::size_t page, const Interval& rows, std::byte* to)> read;
  /// Gets every row of every page once, in order.
  std::function<void(std::span<const std::byte> rows)> write;
};

}  // namespace clfit::ops
