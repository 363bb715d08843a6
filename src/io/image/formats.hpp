// The readers and writers of each image format, and what they share.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/file/error.hpp"
#include "io/file/output/output_file.hpp"
#include "io/image/image.hpp"
#include "io/image/stored_bytes.hpp"

namespace clfit::io {

/// Gets the pages in order: begin_page(), write() until all of the page's rows have come, and end_page().
class ImageEncoder {
 public:
  virtual ~ImageEncoder() = default;
  virtual void begin_page(std::size_t /*page*/) {}
  virtual void write(std::span<const std::byte> rows) = 0;
  virtual void end_page() {}

  /// The constructor lists here the input's metadata that the format supports, but not at that size or in
  /// that form.
  std::vector<std::string> unfit_metadata;
};

/// What an encoder writes to: an empty file, and a reader whose pages the format can hold. Both outlive it.
struct ImageTarget {
  OutputFile& file;
  Place place;
  const ImageReader& reader;
};

using StoredFile = std::unique_ptr<StoredBytes>;

std::unique_ptr<ImageReader> read_jpeg(StoredFile file);
std::unique_ptr<ImageReader> read_npy_image(StoredFile file, LastAxis last_axis);
std::unique_ptr<ImageReader> read_png(StoredFile file);
std::unique_ptr<ImageReader> read_pnm(StoredFile file);
std::unique_ptr<ImageReader> read_tiff(StoredFile file);

std::unique_ptr<ImageEncoder> write_jpeg(const ImageTarget& target);
std::unique_ptr<ImageEncoder> write_npy_image(const ImageTarget& target);
std::unique_ptr<ImageEncoder> write_png(const ImageTarget& target);
std::unique_ptr<ImageEncoder> write_pnm(const ImageTarget& target);
std::unique_ptr<ImageEncoder> write_tiff(const ImageTarget& target);

/// The base of decoders whose rows can only be decoded one after another.
class SequentialDecoder : public PageDecoder {
 public:
  [[nodiscard]] const PageInfo& info() const { return info_; }
  void decode(const Interval& rows, std::byte* to) final;

 protected:
  /// Goes back, so that decode_next() gives the first row.
  virtual void restart() = 0;
  virtual void decode_next(std::byte* to) = 0;
  /// Is called after the last row, to check the bytes that follow it.
  virtual void finish() {}

  PageInfo info_;

 private:
  std::uint64_t next_row_ = 0;
};

/// Refuses a header that declares no pixels, a side past the limit, or more than `most_pixels`, which is the
/// most that the format could pack into the rest of the file.
void check_declared_size(const Place& place, std::uint64_t columns, std::uint64_t rows,
                         std::uint64_t most_pixels);

/// Returns the width and the height of a smaller copy, as fractions of those of the page that it shows.
std::array<double, 2> reduction_of(const PageInfo& reduced, const PageInfo& full);

[[noreturn]] void fail_encoding(const Place& place, std::string_view library, std::string_view message);

}  // namespace clfit::io
