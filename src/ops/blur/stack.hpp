// The pages of one blur, and where their pixels are.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "clfit/blur.hpp"
#include "ops/blur/pixels.hpp"
#include "ops/blur/plan.hpp"

namespace clfit::ops {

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
  ImagePlacement placement;
};

/// Returns a stack without gaps in host memory. It shares the array's owner.
inline StackArray in_host(const ConstArrayView& array) {
  return {{.host = static_cast<std::byte*>(const_cast<void*>(array.data)),
           .size_bytes = array.size_bytes(),
           .owner = array.owner}};
}

/// A stack that arrives and leaves as whole rows without gaps.
struct RowStream {
  /// Is asked for each row once and in order, with two exceptions. A border that wraps needs the last rows
  /// first and the first rows last, and slices that are planned again after a failure read their rows again.
  std::function<void(std::size_t page, const Interval& rows, std::byte* to)> read;
  /// Gets every row of every page once, in order.
  std::function<void(std::span<const std::byte> rows)> write;
};

}  // namespace clfit::ops
