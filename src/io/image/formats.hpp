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

  /// Set on construction: the names of metadata that this format has a place for, but not as it is here.
  std::vector<std::string> unfit_metadata;
};

/// Pages that the format is known to hold, and the empty file for them. Both outlive the encoder.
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

/// For a format whose rows can only be decoded one after another.
class SequentialDecoder : public PageDecoder {
 public:
  [[nodiscard]] const PageInfo& info() const { return info_; }
  void decode(const Interval& rows, std::byte* to) final;

 protected:
  /// Makes the first row the next.
  virtual void restart() = 0;
  virtual void decode_next(std::byte* to) = 0;
  /// After the last row: checks what follows it.
  virtual void finish() {}

  PageInfo info_;

 private:
  std::uint64_t next_row_ = 0;
};

/// Refuses a header whose image cannot be in its file, because the format packs no more than `most_pixels`
/// into that; or one that has no pixels, or a side that is past the limit.
void check_declared_size(const Place& place, std::uint64_t columns, std::uint64_t rows,
                         std::uint64_t most_pixels);

/// The width and the height of a smaller copy, as parts of those of the page that it shows.
std::array<double, 2> reduction_of(const PageInfo& reduced, const PageInfo& full);

/// Refuses more pages than a job can have.
void check_page_count(const Place& place, std::uint64_t page_count);

[[noreturn]] void fail_encoding(const Place& place, std::string_view library, std::string_view message);

inline std::uint32_t big_endian_number(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char byte : bytes) number = number << 8U | static_cast<unsigned char>(byte);
  return number;
}

}  // namespace clfit::io
