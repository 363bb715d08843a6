#include "io/image/tiff/decoder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/bytes.hpp"
#include "base/half.hpp"
#include "io/image/formats.hpp"

namespace clfit::io {
namespace {

/// Sample `index` of a row of samples that are packed from the highest bit down.
std::uint16_t packed_sample(const std::byte* row, std::size_t index, unsigned bits) {
  std::uint32_t window = 0;
  const std::size_t end_bit = (index + 1) * bits;
  for (std::size_t byte = index * bits / 8; byte * 8 < end_bit; ++byte)
    window = window << 8U | std::to_integer<std::uint32_t>(row[byte]);
  return window >> (round_up(end_bit, 8) - end_bit) & ((1U << bits) - 1);
}

template <class Value>
std::string native_bytes(Value value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace

std::string sample_bytes_of(long double value, TypeKind kind) {
  const auto real = static_cast<double>(value);
  const std::size_t size_bytes = scalar_bytes(kind);
  std::string bytes;
  if (kind == TypeKind::f16) bytes = native_bytes(Half(real));
  if (part_kind(kind) == TypeKind::f32) bytes = native_bytes(static_cast<float>(real));
  if (part_kind(kind) == TypeKind::f64) bytes = native_bytes(real);
  const long double levels = std::ldexp(1.0L, static_cast<int>(8 * size_bytes));
  const long double lowest = is_signed_integer(kind) ? -levels / 2 : 0;
  if (is_integer(kind) && value >= lowest && value < lowest + levels) {
    bytes = number_bytes(static_cast<std::uint64_t>(value <= -1 ? value + levels : value), size_bytes,
                         std::endian::native == std::endian::big);
  }
  bytes.resize(size_bytes);
  return bytes;
}

TiffDecoder::TiffDecoder(StoredBytes& file, const TiffPageSource& source)
    : file_(file),
      source_(source),
      // With "h", libtiff reads no directory until it is told which.
      handle_("rmh", file.size_bytes(),
              [&file](std::uint64_t offset_bytes, char* to, std::size_t size_bytes) {
                return file.read(offset_bytes, {to, size_bytes});
              }),
      tiff_(handle_.get()) {
  if (tiff_ == nullptr || TIFFSetSubDirectory(tiff_, source.directory_offset) == 0)
    refuse_failure(handle_.take_error());
  describe_samples();
  describe_colour();
  describe_blocks();
  // libtiff goes on without a tag that it cannot make sense of.
  handle_.take_error();
}

void TiffDecoder::refuse_failure(const std::string& error) const {
  const std::string cause = error.empty() ? "libtiff cannot read it" : "libtiff says " + excerpt(error);
  if (handle_.ran_out()) refuse_truncated(file_.place(), cause);
  refuse_damaged(file_.place(), cause);
}

void TiffDecoder::refuse_variant(std::string_view what) const {
  refuse_at(file_.place(), FindingId::unsupported_format, fmt::format("clfit reads no TIFF with {}", what),
            "save it as pages of grey, RGB or CMYK, with integers or floats of 8, 16, 32 or 64 bits.");
}

void TiffDecoder::check(bool succeeded) {
  const std::string error = handle_.take_error();
  if (!succeeded || !error.empty()) refuse_failure(error);
}

void TiffDecoder::describe_samples() {
  info_.columns = field<std::uint32_t>(TIFFTAG_IMAGEWIDTH);
  info_.rows = field<std::uint32_t>(TIFFTAG_IMAGELENGTH);
  info_.channels = stored_channels_ = field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  bits_ = field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
  if (stored_channels_ < 1) refuse_variant("0 channels");
  if (field<std::uint32_t>(TIFFTAG_IMAGEDEPTH) > 1) refuse_variant("a third dimension");
  auto format = field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
  if (format == SAMPLEFORMAT_VOID) format = SAMPLEFORMAT_UINT;
  const bool is_packed = format == SAMPLEFORMAT_UINT && bits_ >= 1 && bits_ < 16 && bits_ != 8;
  if (is_packed) info_.white_level = (1U << bits_) - 1;
  const auto is_stored_kind = [&](TypeKind kind) {
    return tiff_sample_format(kind) == format &&
           8 * scalar_bytes(kind) == (is_packed ? round_up(bits_, 8) : bits_);
  };
  for (info_.kind = TypeKind::i8; !is_stored_kind(info_.kind);) {
    info_.kind = static_cast<TypeKind>(static_cast<int>(info_.kind) + 1);
    if (is_number(info_.kind)) continue;
    refuse_variant(fmt::format("{}-bit {} samples", bits_,
                               format == SAMPLEFORMAT_UINT     ? "unsigned"
                               : format == SAMPLEFORMAT_INT    ? "signed"
                               : format == SAMPLEFORMAT_IEEEFP ? "floating-point"
                                                               : "complex"));
  }
  sample_bytes_ = scalar_bytes(info_.kind);
  info_.no_data = source_.no_data;
  empty_sample_ = sample_bytes_of(source_.no_data.value_or(0), info_.kind);
}

void TiffDecoder::describe_colour() {
  auto photometric = field<std::uint16_t>(TIFFTAG_PHOTOMETRIC,
                                          stored_channels_ < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
  if (photometric == PHOTOMETRIC_YCBCR && field<std::uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
      field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG) {
    TIFFSetField(tiff_, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    photometric = PHOTOMETRIC_RGB;
  }
  // Only u8 and u16 can be inverted for zero-is-white, or have few enough values to index a palette.
  const bool may_be_picture = info_.kind == TypeKind::u8 || info_.kind == TypeKind::u16;
  info_.is_measured = !may_be_picture || (source_.is_measured && bits_ % 8 == 0) ||
                      (photometric == PHOTOMETRIC_PALETTE && bits_ == 16);
  info_.is_zero_white = photometric == PHOTOMETRIC_MINISWHITE;
  if (photometric == PHOTOMETRIC_RGB) {
    // Microscopes mark two channels as RGB too.
    if (stored_channels_ >= 3) info_.colour = Colour::rgb;
  } else if (photometric == PHOTOMETRIC_SEPARATED && stored_channels_ >= 4) {
    info_.colour = Colour::cmyk;
  } else if (photometric > PHOTOMETRIC_MASK) {
    refuse_variant(
        fmt::format("{} channels of the photometric interpretation {}", stored_channels_, photometric));
  }
  if (photometric == PHOTOMETRIC_PALETTE && !info_.is_measured) read_palette();
}

void TiffDecoder::read_palette() {
  std::array<const std::uint16_t*, 3> tables{};
  if (TIFFGetField(tiff_, TIFFTAG_COLORMAP, &tables[0], &tables[1], &tables[2]) == 0)
    refuse_damaged(file_.place(), "its palette is missing");
  if (stored_channels_ > 1 && bits_ != 8)
    refuse_variant("a palette and further channels of other than 8 bits");
  const std::size_t entry_count = std::size_t{1} << bits_;
  // The entries should have 16 bits, but some programs write 8.
  const auto is_wide = [&](const std::uint16_t* table) {
    return *std::max_element(table, table + entry_count) > 255;
  };
  const unsigned shift = std::ranges::any_of(tables, is_wide) ? 8 : 0;
  // An index that means no data becomes a transparent colour.
  palette_channels_ = source_.no_data ? 4 : 3;
  for (std::size_t index = 0; index < entry_count; ++index) {
    for (const std::uint16_t* table : tables)
      palette_.push_back(static_cast<std::byte>(table[index] >> shift));
    if (source_.no_data) palette_.push_back(static_cast<std::byte>(*source_.no_data == index ? 0 : 255));
  }
  info_ = {.rows = info_.rows,
           .columns = info_.columns,
           .channels = palette_channels_ + stored_channels_ - 1,
           .colour = Colour::rgb,
           .alpha = source_.no_data ? Alpha::straight : Alpha::none,
           .alpha_channel = 3};
}

bool TiffDecoder::check_blocks_are_in_file() {
  bool is_sparse = false;
  const std::uint32_t block_count = is_tiled_ ? TIFFNumberOfTiles(tiff_) : TIFFNumberOfStrips(tiff_);
  for (std::uint32_t block = 0; block < block_count; ++block) {
    const std::uint64_t size_bytes = TIFFGetStrileByteCount(tiff_, block);
    const std::uint64_t end = saturating_add(TIFFGetStrileOffset(tiff_, block), size_bytes);
    is_sparse |= size_bytes == 0;
    if (size_bytes == 0 ? block < source_.listed_blocks : end <= file_.size_bytes()) continue;
    const std::string name = fmt::format("{} {} of {}", is_tiled_ ? "tile" : "strip", block + 1, block_count);
    if (size_bytes == 0) refuse_damaged(file_.place(), name + " is missing");
    refuse_truncated(file_.place(),
                     fmt::format("it has {} bytes, but {} ends at {}", file_.size_bytes(), name, end));
  }
  return is_sparse;
}

void TiffDecoder::describe_blocks() {
  const auto compression = field<std::uint16_t>(TIFFTAG_COMPRESSION);
  if (TIFFIsCODECConfigured(compression) == 0) refuse_variant(fmt::format("the compression {}", compression));
  info_.is_compressed = compression != COMPRESSION_NONE;
  const bool has_usual_bit_order = field<std::uint16_t>(TIFFTAG_FILLORDER) == FILLORDER_MSB2LSB;
  has_checksums_ =
      has_usual_bit_order && (compression == COMPRESSION_ADOBE_DEFLATE || compression == COMPRESSION_DEFLATE);
  is_tiled_ = TIFFIsTiled(tiff_) != 0;
  check_declared_size(file_.place(), info_.columns, info_.rows, unlimited);
  // No codec packs more than a few ten thousand bytes into one, but for a fax's blank lines. A block that is
  // left out takes only its entries in the directory.
  const std::uint64_t most_bytes =
      saturating_multiply(file_.size_bytes(), check_blocks_are_in_file() ? 1U << 22U
                                              : info_.is_compressed      ? 1U << 17U
                                                                         : 1);
  const std::uint64_t most_pixels = saturating_multiply(most_bytes, 8) / (bits_ * stored_channels_);
  check_declared_size(file_.place(), info_.columns, info_.rows, most_pixels);

  planes_ = field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? stored_channels_ : 1;
  info_.tiff.is_planar = planes_ > 1;
  block_columns_ = is_tiled_ ? field<std::uint32_t>(TIFFTAG_TILEWIDTH) : info_.columns;
  block_rows_ = is_tiled_ ? field<std::uint32_t>(TIFFTAG_TILELENGTH)
                          : std::min<std::size_t>(field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), info_.rows);
  check_declared_size(file_.place(), block_columns_, block_rows_, most_pixels);
  block_row_bytes_ = divide_up(block_columns_ * (stored_channels_ / planes_) * bits_, 8);
  if (block_row_bytes_ != (is_tiled_ ? TIFFTileRowSize64(tiff_) : TIFFScanlineSize64(tiff_)))
    refuse_variant("subsampled channels");
  band_row_bytes_ = info_.columns * stored_channels_ * sample_bytes_;
  is_raw_ = !info_.is_compressed && has_usual_bit_order;
  const bool is_large = block_rows_ > 16_MiB / block_row_bytes_ / planes_;
  by_scanlines_ = !is_tiled_ && (planes_ == 1 || is_raw_) && (is_large || source_.shift_bytes > 0);
  band_rows_ = by_scanlines_ ? 1 : std::min(block_rows_, info_.rows);
}

std::optional<Interval> TiffDecoder::contiguous_bytes() const {
  if (!is_raw_ || is_tiled_ || bits_ % 8 != 0) return std::nullopt;
  const std::uint64_t first_byte = TIFFGetStrileOffset(tiff_, 0);
  const std::uint64_t plane_strips = divide_up(info_.rows, block_rows_);
  for (std::uint32_t strip = 0; strip < TIFFNumberOfStrips(tiff_); ++strip) {
    const std::uint64_t earlier_rows = strip / plane_strips * info_.rows + strip % plane_strips * block_rows_;
    if (TIFFGetStrileOffset(tiff_, strip) != first_byte + earlier_rows * block_row_bytes_)
      return std::nullopt;
  }
  return Interval{first_byte, first_byte + planes_ * info_.rows * block_row_bytes_};
}

/// libtiff stops once a block is full, and so may never come to the checksum that shows damage.
void TiffDecoder::verify_checksum(std::uint32_t block) {
  if (!has_checksums_) return;
  std::uint64_t offset = TIFFGetStrileOffset(tiff_, block);
  const std::uint64_t end = offset + TIFFGetStrileByteCount(tiff_, block);
  Inflater inflater(file_.place(), Inflater::Wrapper::zlib, [&] {
    const std::string_view bytes = file_.view(offset, std::min(end - offset, 256_KiB));
    offset += bytes.size();
    return bytes;
  });
  std::array<char, 32_KiB> discarded;
  while (inflater.read(discarded) == discarded.size()) continue;
}

/// Copies `rows` rows of the decoded block into the band, as whole samples.
void TiffDecoder::place_block(std::size_t rows, std::size_t first_column, std::size_t plane) {
  const std::size_t samples =
      std::min(block_columns_, info_.columns - first_column) * (stored_channels_ / planes_);
  for (std::size_t row = 0; row < rows; ++row) {
    const std::byte* from = block_.as<std::byte>() + row * block_row_bytes_;
    std::byte* to = band_.as<std::byte>() + row * band_row_bytes_ +
                    (first_column * stored_channels_ + plane) * sample_bytes_;
    if (bits_ % 8 != 0) {
      for (std::size_t index = 0; index < samples; ++index, to += planes_ * sample_bytes_)
        store_level(packed_sample(from, index, bits_), sample_bytes_, to);
    } else if (planes_ > 1) {
      copy_strided(from, sample_bytes_, to, planes_ * sample_bytes_, sample_bytes_, samples);
    } else {
      std::memcpy(to, from, samples * sample_bytes_);
    }
  }
}

bool TiffDecoder::place_if_empty(std::uint32_t block, std::size_t rows, std::size_t first_column,
                                 std::size_t plane) {
  if (TIFFGetStrileByteCount(tiff_, block) > 0) return false;
  const std::size_t end_sample = std::min(first_column + block_columns_, info_.columns) * stored_channels_;
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t sample = first_column * stored_channels_ + plane; sample < end_sample; sample += planes_)
      empty_sample_.copy(band_.as<char>() + row * band_row_bytes_ + sample * sample_bytes_, sample_bytes_);
  }
  return true;
}

/// Reads an uncompressed row straight from the file. libtiff would hold a whole strip however large, and does
/// not know of pages without a directory.
void TiffDecoder::load_raw_row(std::size_t row) {
  for (std::size_t plane = 0; plane < planes_; ++plane) {
    const std::uint32_t strip = TIFFComputeStrip(tiff_, row, plane);
    if (place_if_empty(strip, 1, 0, plane)) continue;
    auto* const start = block_.as<std::byte>();
    const std::uint64_t strip_offset = TIFFGetStrileOffset(tiff_, strip) + source_.shift_bytes;
    file_.read_all(strip_offset + row % block_rows_ * block_row_bytes_, start, block_row_bytes_);
    if (TIFFIsByteSwapped(tiff_) != 0 && bits_ % 16 == 0) {
      const std::size_t part_bytes = scalar_bytes(part_kind(info_.kind));
      for (std::byte* part = start; part != start + block_row_bytes_; part += part_bytes)
        std::reverse(part, part + part_bytes);
    }
    place_block(1, 0, plane);
  }
}

/// Decodes one row of a compressed strip that is too large to hold. Going back restarts the strip.
void TiffDecoder::load_scanline(std::size_t row) {
  if (place_if_empty(row / block_rows_, 1, 0, 0)) return;
  const std::size_t strip_start = round_down(row, block_rows_);
  const bool goes_on = band_first_row_ >= strip_start && band_first_row_ < row;
  if (!goes_on) verify_checksum(row / block_rows_);
  for (std::size_t next = goes_on ? band_first_row_ + 1 : strip_start; next <= row; ++next)
    check(TIFFReadScanline(tiff_, block_.as<void>(), next) == 1);
  place_block(1, 0, 0);
}

void TiffDecoder::load_blocks(std::size_t first_row) {
  const std::size_t rows = std::min(band_rows_, info_.rows - first_row);
  const auto size_bytes = static_cast<tmsize_t>(block_.size_bytes());
  for (std::size_t plane = 0; plane < planes_; ++plane) {
    for (std::size_t column = 0; column < info_.columns; column += block_columns_) {
      const std::uint32_t block = is_tiled_ ? TIFFComputeTile(tiff_, column, first_row, 0, plane)
                                            : TIFFComputeStrip(tiff_, first_row, plane);
      if (place_if_empty(block, rows, column, plane)) continue;
      verify_checksum(block);
      const auto decode_block = is_tiled_ ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
      check(decode_block(tiff_, block, block_.as<void>(), size_bytes) >=
            static_cast<tmsize_t>(rows * block_row_bytes_));
      place_block(rows, column, plane);
    }
  }
}

void TiffDecoder::load_band(std::size_t first_row) {
  if (band_.size_bytes() == 0) {
    const std::uint64_t block_bytes = saturating_multiply(by_scanlines_ ? 1 : block_rows_, block_row_bytes_);
    const std::uint64_t band_bytes = saturating_multiply(band_rows_, band_row_bytes_);
    require_memory(file_.place(), "a row of its strips or tiles", saturating_add(block_bytes, band_bytes));
    block_.resize(block_bytes);
    band_.resize(band_bytes);
  }
  if (!by_scanlines_) {
    load_blocks(first_row);
  } else if (is_raw_) {
    load_raw_row(first_row);
  } else {
    load_scanline(first_row);
  }
  band_first_row_ = first_row;
}

void TiffDecoder::expand_palette(const std::byte* from, std::byte* to) const {
  const std::size_t last_index = palette_.size() / palette_channels_ - 1;
  for (std::size_t column = 0; column < info_.columns; ++column, from += stored_channels_ * sample_bytes_) {
    // A block that is left out holds the no-data value, which may be no index.
    const std::size_t index = std::min<std::size_t>(level_at(from, sample_bytes_), last_index);
    to = std::copy_n(&palette_[palette_channels_ * index], palette_channels_, to);
    to = std::copy_n(from + 1, stored_channels_ - 1, to);
  }
}

void TiffDecoder::decode(const Interval& rows, std::byte* to) {
  for (std::size_t row = rows.begin; row < rows.end; ++row, to += info_.row_bytes()) {
    if (round_down(row, band_rows_) != band_first_row_) load_band(round_down(row, band_rows_));
    const std::byte* from = band_.as<std::byte>() + (row - band_first_row_) * band_row_bytes_;
    if (expands_palette()) {
      expand_palette(from, to);
    } else {
      std::memcpy(to, from, band_row_bytes_);
    }
  }
}

}  // namespace clfit::io
