// The readers and writers of each image format, and what they share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "io/file_error.hpp"
#include "io/image/image.hpp"
#include "io/image/stored_bytes.hpp"
#include "io/output_file.hpp"

namespace clfit::io {

class ImageEncoder {
 public:
  virtual ~ImageEncoder() = default;
  virtual void write(std::span<const std::byte> rows) = 0;
  /// After the last row.
  virtual void finish() {}

  /// Set by an encoder that finds the colour profile unfit for its format.
  bool drops_profile = false;
};

/// An image that the format is known to hold, and the empty file for it, which outlives the encoder.
struct ImageTarget {
  OutputFile& file;
  Place place;
  ImageInfo info;
};

using StoredFile = std::unique_ptr<StoredBytes>;

std::unique_ptr<ImageReader> read_jpeg(StoredFile file);
std::unique_ptr<ImageReader> read_npy_image(StoredFile file);
std::unique_ptr<ImageReader> read_png(StoredFile file);
std::unique_ptr<ImageReader> read_pnm(StoredFile file);
std::unique_ptr<ImageReader> read_tiff(StoredFile file);

std::unique_ptr<ImageEncoder> write_jpeg(const ImageTarget& target);
std::unique_ptr<ImageEncoder> write_npy_image(const ImageTarget& target);
std::unique_ptr<ImageEncoder> write_png(const ImageTarget& target);
std::unique_ptr<ImageEncoder> write_pnm(const ImageTarget& target);
std::unique_ptr<ImageEncoder> write_tiff(const ImageTarget& target);

/// For a format whose rows can only be decoded one after another.
class SequentialReader : public ImageReader {
 protected:
  /// Makes the first row the next.
  virtual void restart() = 0;
  virtual void decode_next(std::byte* to) = 0;
  /// After the last row: checks what follows it.
  virtual void finish() {}

 private:
  void decode(const Interval& rows, std::byte* to) final;

  std::uint64_t next_row_ = 0;
};

/// Grey or RGB, with alpha if that leaves a channel over.
void infer_colour(ImageInfo& info);

/// Refuses a header whose image cannot be in its file, because the format packs no more than `most_pixels`
/// into that; or one that has no pixels, or a side that is past the limit.
void check_declared_size(const Place& place, std::uint64_t columns, std::uint64_t rows,
                         std::uint64_t most_pixels);

[[noreturn]] void fail_encoding(const Place& place, std::string_view library, std::string_view message);

/// The warning for a file with more pages or frames than the first.
Finding more_images_warning(const Place& place, std::string_view what);

/// An Exif block starts at its TIFF header. One that cannot be read gives 1, upright.
int orientation_in_exif(std::string_view exif);
/// A block with nothing else.
std::string exif_with_orientation(int orientation);

inline std::uint32_t big_endian_number(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
  return number;
}

}  // namespace clfit::io
