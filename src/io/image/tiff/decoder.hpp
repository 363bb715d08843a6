// The pixels of one TIFF directory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/file/memory.hpp"
#include "io/image/image.hpp"
#include "io/image/tiff/handle.hpp"

namespace clfit::io {

/// A directory, and what the rest of its file says about it.
struct TiffPageSource {
  std::uint64_t directory_offset = 0;
  /// A page without a directory of its own has its pixels this far after those that the directory points to.
  std::uint64_t shift_bytes = 0;
  /// The file comes from an instrument, so that a palette is a display table.
  bool is_measured = false;
  std::optional<long double> no_data;
  /// How many strips or tiles the directory lists. libtiff makes up empty ones for the rest.
  std::uint64_t listed_blocks = 0;
};

/// Reads a band of rows at a time: a strip, or a row of tiles, with all of its planes.
class TiffDecoder {
 public:
  /// Refuses what the directory shows to be damaged or of a kind that clfit does not read.
  TiffDecoder(StoredBytes& file, const TiffPageSource& source);

  [[nodiscard]] const PageInfo& info() const { return info_; }
  [[nodiscard]] unsigned stored_bits() const { return bits_; }
  /// Whether the stored samples are indices that this turns into colours.
  [[nodiscard]] bool expands_palette() const { return !palette_.empty(); }
  /// The bytes of the stored pixels, if they lie in the file uncompressed and in one piece.
  [[nodiscard]] std::optional<Interval> contiguous_bytes() const;

  void decode(const Interval& rows, std::byte* to);
  /// Decodes the band that starts there, which shows any damage in it.
  void load_band(std::size_t first_row);

 private:
  template <class Value>
  [[nodiscard]] Value field(std::uint32_t tag, Value value = {}) const {
    TIFFGetFieldDefaulted(tiff_, tag, &value);
    return value;
  }

  [[noreturn]] void refuse_failure(const std::string& error) const;
  [[noreturn]] void refuse_variant(std::string_view what) const;
  void check(bool succeeded);

  void describe_samples();
  void describe_colour();
  void read_palette();
  void describe_blocks();
  /// Returns whether any block is left out, as GDAL and tifffile do with those that hold no data.
  bool check_blocks_are_in_file();

  void verify_checksum(std::uint32_t block);
  void place_block(std::size_t rows, std::size_t first_column, std::size_t plane);
  /// If the file leaves the block out, this fills its part of the band and returns true.
  bool place_if_empty(std::uint32_t block, std::size_t rows, std::size_t first_column, std::size_t plane);
  void load_raw_row(std::size_t row);
  void load_scanline(std::size_t row);
  void load_blocks(std::size_t first_row);
  void expand_palette(const std::byte* from, std::byte* to) const;

  StoredBytes& file_;
  TiffPageSource source_;
  TiffHandle handle_;
  TIFF* tiff_;
  PageInfo info_;

  std::size_t stored_channels_ = 1;
  unsigned bits_ = 8;
  std::size_t sample_bytes_ = 1;  ///< The size of a sample once it is unpacked into the band.
  std::string empty_sample_;      ///< The sample that fills a block which the file leaves out.
  std::vector<std::byte> palette_;
  std::size_t palette_channels_ = 3;

  bool has_checksums_ = false;
  bool is_raw_ = false;
  bool is_tiled_ = false;
  bool by_scanlines_ = false;
  std::size_t planes_ = 1;
  std::size_t block_columns_ = 0;
  std::size_t block_rows_ = 0;
  std::size_t block_row_bytes_ = 0;
  Pages block_;

  std::size_t band_rows_ = 1;
  std::size_t band_row_bytes_ = 0;
  std::size_t band_first_row_ = SIZE_MAX;
  Pages band_;
};

/// Returns a number as a sample in this machine's byte order, or a zero sample if the type cannot hold it.
std::string sample_bytes_of(long double value, TypeKind kind);

}  // namespace clfit::io
