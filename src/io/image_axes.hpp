// How the axes of an array are taken as an image. This is outside io/image/ so that a program which only
// blurs arrays does not link the image libraries.
#pragma once

#include <cstddef>
#include <cstdint>

#include "clfit/image.hpp"
#include "io/file/error.hpp"

namespace clfit::io {

struct ImageAxes {
  /// It is at least 1: an array without pages counts as one page without rows.
  std::size_t page_count = 1;
  ImageShape page;
};

/// Refuses an array that does not hold numbers or bools, or whose shape is ambiguous or is not an image's.
ImageAxes image_axes_of(const Place& place, const ConstArrayView& array, LastAxis last_axis);

/// Refuses more pages than a job can have.
void check_page_count(const Place& place, std::uint64_t page_count);

}  // namespace clfit::io
