// The shapes of images, and reading and writing image files. docs/blur.md lists the formats.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

#include "clfit/array_view.hpp"

namespace clfit {

struct ImageShape {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t channels = 1;  ///< The channels of a pixel are adjacent in memory.
  /// The distance from the start of one row to the start of the next. Zero means that rows have no gaps.
  std::size_t row_stride_samples = 0;
};

/// What the last axis counts in an array that has three or more. Any axes before the rows count pages.
enum class LastAxis {
  /// Channels, if the axis is at most 4 long, or below 32 and shorter than the two before it. Any other shape
  /// is refused as ambiguous.
  by_shape,
  channels,
  columns,
};

/// How an array, in memory or in a .npy file, is taken as an image. Other formats state their own shape.
struct ImageOptions {
  LastAxis last_axis = LastAxis::by_shape;
};

/// The pixels of an image file, as a row-major array that owns its memory.
struct FileImage : ConstArrayView {
  /// The options with which blur_job() and write_image() take this array as the file meant it.
  ImageOptions options;
  /// What the first page says of its samples, in the terms of Gaussian.
  std::optional<std::size_t> alpha_channel;
  std::optional<double> no_data;
};

/// Reads a whole PNG, TIFF, JPEG, PGM, PPM or .npy file as (pages, rows, columns, channels), without the
/// first or last axis if it is 1. A .npy keeps its shape. Thumbnails are left out, a mask becomes a last
/// channel, and pages that differ in size or type are refused.
FileImage read_image(const std::filesystem::path& path, const ImageOptions& options = {});

/// Writes an array in the format that the path's extension names, or refuses if the format cannot hold it.
/// The file appears whole or not at all.
void write_image(const std::filesystem::path& path, const ConstArrayView& image,
                 const ImageOptions& options = {});

}  // namespace clfit
