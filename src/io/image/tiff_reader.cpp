#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "core/bytes.hpp"
#include "io/image/formats.hpp"
#include "io/image/tiff_handle.hpp"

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

/// Reads a band of rows at a time: a strip, or a row of tiles, with all of its planes.
class TiffReader : public ImageReader {
 public:
  explicit TiffReader(StoredFile file)
      : file_(std::move(file)),
        handle_("rm", file_->size_bytes(),
                [this](std::uint64_t offset_bytes, char* to, std::size_t size_bytes) {
                  return file_->read(offset_bytes, {to, size_bytes});
                }),
        tiff_(handle_.get()) {
    if (tiff_ == nullptr) refuse_failure(handle_.take_error());
    find_first_page();
    describe_samples();
    describe_colour();
    describe_blocks();
    read_metadata();
    if (bits_ < 8) use_full_range();
    // libtiff goes on without a tag that it cannot read, also one that has been cut off.
    handle_.take_error();
    if (handle_.ran_out())
      refuse_truncated(file_->place(),
                       fmt::format("it ends after {} bytes, before its tags do", file_->size_bytes()));
    load_band(0);
  }

 private:
  template <class Value>
  [[nodiscard]] Value field(std::uint32_t tag, Value value = {}) const {
    TIFFGetFieldDefaulted(tiff_, tag, &value);
    return value;
  }

  [[noreturn]] void refuse_failure(const std::string& error) const {
    const std::string cause = error.empty() ? "libtiff cannot read it" : "libtiff says " + excerpt(error);
    if (handle_.ran_out()) refuse_truncated(file_->place(), cause);
    refuse_damaged(file_->place(), cause);
  }

  [[noreturn]] void refuse_variant(std::string_view what) const {
    refuse_at(file_->place(), "unsupported-format", fmt::format("clfit reads no TIFF with {}", what),
              "save it as grey, RGB or CMYK with 1 to 4 channels of u8, u16, i16, i32, f32 or f64.");
  }

  /// Thumbnails and overviews are not pages.
  void find_first_page() {
    const auto is_page = [&] {
      return (field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0;
    };
    if (TIFFLastDirectory(tiff_) != 0) return;
    std::vector<tdir_t> pages;
    for (;;) {
      if (is_page()) pages.push_back(TIFFCurrentDirectory(tiff_));
      if (pages.size() > 1 || TIFFLastDirectory(tiff_) != 0) break;
      if (TIFFReadDirectory(tiff_) == 0) refuse_failure(handle_.take_error());
    }
    if (pages.size() > 1) warnings_.push_back(more_images_warning(file_->place(), "pages"));
    if (TIFFSetDirectory(tiff_, pages.empty() ? 0 : pages[0]) == 0) refuse_failure(handle_.take_error());
  }

  void describe_samples() {
    info_.columns = field<std::uint32_t>(TIFFTAG_IMAGEWIDTH);
    info_.rows = field<std::uint32_t>(TIFFTAG_IMAGELENGTH);
    info_.channels = stored_channels_ = field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    bits_ = field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
    if (stored_channels_ < 1 || stored_channels_ > 4)
      refuse_variant(fmt::format("{} channels", stored_channels_));
    if (field<std::uint32_t>(TIFFTAG_IMAGEDEPTH) > 1) refuse_variant("a third dimension");
    const auto format = field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
    const bool is_unsigned = format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID;
    if (is_unsigned && bits_ >= 1 && bits_ <= 16) {
      info_.kind = bits_ <= 8 ? TypeKind::u8 : TypeKind::u16;
      if (bits_ % 8 != 0) info_.white_level = (1U << bits_) - 1;
    } else if (format == SAMPLEFORMAT_INT && (bits_ == 16 || bits_ == 32)) {
      info_.kind = bits_ == 16 ? TypeKind::i16 : TypeKind::i32;
    } else if (format == SAMPLEFORMAT_IEEEFP && (bits_ == 32 || bits_ == 64)) {
      info_.kind = bits_ == 32 ? TypeKind::f32 : TypeKind::f64;
    } else {
      refuse_variant(fmt::format("{}-bit {} samples", bits_,
                                 is_unsigned                     ? "unsigned"
                                 : format == SAMPLEFORMAT_INT    ? "signed"
                                 : format == SAMPLEFORMAT_IEEEFP ? "floating-point"
                                                                 : "complex"));
    }
    sample_bytes_ = scalar_bytes(info_.kind);
  }

  void describe_colour() {
    auto photometric = field<std::uint16_t>(TIFFTAG_PHOTOMETRIC,
                                            stored_channels_ < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB);
    if (photometric == PHOTOMETRIC_YCBCR && field<std::uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
        field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG) {
      TIFFSetField(tiff_, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
      photometric = PHOTOMETRIC_RGB;
    }
    const bool is_unsigned = info_.kind == TypeKind::u8 || info_.kind == TypeKind::u16;
    if (photometric == PHOTOMETRIC_PALETTE && stored_channels_ == 1 && is_unsigned) return read_palette();
    // Signed and floating-point samples are measurements, with no white to count down from.
    is_inverted_ = photometric == PHOTOMETRIC_MINISWHITE && is_unsigned;
    if (photometric == PHOTOMETRIC_RGB && stored_channels_ >= 3) {
      info_.colour = Colour::rgb;
    } else if (photometric == PHOTOMETRIC_SEPARATED && stored_channels_ == 4) {
      info_.colour = Colour::cmyk;
      return;
    } else if (photometric != PHOTOMETRIC_MINISBLACK && photometric != PHOTOMETRIC_MINISWHITE) {
      refuse_variant(
          fmt::format("{} channels of the photometric interpretation {}", stored_channels_, photometric));
    }
    std::uint16_t extra_count = 0;
    const std::uint16_t* extras = nullptr;
    if (TIFFGetField(tiff_, TIFFTAG_EXTRASAMPLES, &extra_count, &extras) == 0 || extra_count == 0) return;
    if (extras[0] == EXTRASAMPLE_UNASSALPHA) info_.alpha = Alpha::straight;
    if (extras[0] == EXTRASAMPLE_ASSOCALPHA) info_.alpha = Alpha::premultiplied;
  }

  void read_palette() {
    std::array<const std::uint16_t*, 3> tables{};
    if (TIFFGetField(tiff_, TIFFTAG_COLORMAP, &tables[0], &tables[1], &tables[2]) == 0)
      refuse_damaged(file_->place(), "its palette is missing");
    std::vector<std::uint16_t> levels;
    for (std::size_t index = 0; index < std::size_t{1} << bits_; ++index) {
      for (const std::uint16_t* table : tables) levels.push_back(table[index]);
    }
    // The entries should have 16 bits, but some programs write 8.
    const unsigned shift = *std::max_element(levels.begin(), levels.end()) > 255 ? 8 : 0;
    for (const std::uint16_t level : levels) palette_.push_back(static_cast<std::byte>(level >> shift));
    info_ = {.rows = info_.rows, .columns = info_.columns, .channels = 3, .colour = Colour::rgb};
  }

  void describe_blocks() {
    const auto compression = field<std::uint16_t>(TIFFTAG_COMPRESSION);
    if (TIFFIsCODECConfigured(compression) == 0)
      refuse_variant(fmt::format("the compression {}", compression));
    info_.is_compressed = compression != COMPRESSION_NONE;
    const bool has_usual_bit_order = field<std::uint16_t>(TIFFTAG_FILLORDER) == FILLORDER_MSB2LSB;
    has_checksums_ = has_usual_bit_order &&
                     (compression == COMPRESSION_ADOBE_DEFLATE || compression == COMPRESSION_DEFLATE);
    // No codec packs more than a few ten thousand bytes into one, but for a fax's blank lines.
    const std::uint64_t most_bytes =
        saturating_multiply(file_->size_bytes(), info_.is_compressed ? 1U << 17U : 1);
    const std::uint64_t most_pixels = saturating_multiply(most_bytes, 8) / (bits_ * stored_channels_);
    check_declared_size(file_->place(), info_.columns, info_.rows, most_pixels);

    is_tiled_ = TIFFIsTiled(tiff_) != 0;
    planes_ = field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? stored_channels_ : 1;
    block_columns_ = is_tiled_ ? field<std::uint32_t>(TIFFTAG_TILEWIDTH) : info_.columns;
    block_rows_ = is_tiled_ ? field<std::uint32_t>(TIFFTAG_TILELENGTH)
                            : std::min<std::size_t>(field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), info_.rows);
    check_declared_size(file_->place(), block_columns_, block_rows_, most_pixels);
    const std::uint32_t block_count = is_tiled_ ? TIFFNumberOfTiles(tiff_) : TIFFNumberOfStrips(tiff_);
    for (std::uint32_t block = 0; block < block_count; ++block) {
      const std::uint64_t size_bytes = TIFFGetStrileByteCount(tiff_, block);
      const std::uint64_t end = saturating_add(TIFFGetStrileOffset(tiff_, block), size_bytes);
      if (size_bytes > 0 && end <= file_->size_bytes()) continue;
      const std::string name =
          fmt::format("{} {} of {}", is_tiled_ ? "tile" : "strip", block + 1, block_count);
      if (size_bytes == 0) refuse_damaged(file_->place(), name + " is missing");
      refuse_truncated(file_->place(),
                       fmt::format("it has {} bytes, but {} ends at {}", file_->size_bytes(), name, end));
    }

    block_row_bytes_ = divide_up(block_columns_ * (stored_channels_ / planes_) * bits_, 8);
    if (block_row_bytes_ != (is_tiled_ ? TIFFTileRowSize64(tiff_) : TIFFScanlineSize64(tiff_)))
      refuse_variant("subsampled channels");
    band_row_bytes_ = info_.columns * stored_channels_ * sample_bytes_;
    is_raw_ = !info_.is_compressed && has_usual_bit_order;
    by_scanlines_ = !is_tiled_ && (planes_ == 1 || is_raw_) && block_rows_ > 16_MiB / block_row_bytes_;
    band_rows_ = by_scanlines_ ? 1 : std::min(block_rows_, info_.rows);
    const std::uint64_t block_bytes = saturating_multiply(by_scanlines_ ? 1 : block_rows_, block_row_bytes_);
    const std::uint64_t band_bytes = saturating_multiply(band_rows_, band_row_bytes_);
    require_memory(file_->place(), "a row of its strips or tiles", saturating_add(block_bytes, band_bytes));
    block_.resize(block_bytes);
    band_.resize(band_bytes);
  }

  void read_metadata() {
    std::uint32_t profile_bytes = 0;
    const char* profile = nullptr;
    if (TIFFGetField(tiff_, TIFFTAG_ICCPROFILE, &profile_bytes, &profile) != 0)
      info_.icc_profile.assign(profile, profile_bytes);
    info_.orientation = field<std::uint16_t>(TIFFTAG_ORIENTATION, 1);
    const auto unit = field<std::uint16_t>(TIFFTAG_RESOLUTIONUNIT);
    const double scale = unit == RESUNIT_INCH ? 1 : unit == RESUNIT_CENTIMETER ? 2.54 : 0;
    const std::array density{field<float>(TIFFTAG_XRESOLUTION) * scale,
                             field<float>(TIFFTAG_YRESOLUTION) * scale};
    if (std::all_of(density.begin(), density.end(), [](double value) { return value > 0 && value < 5e7; }))
      info_.pixels_per_inch = density;
  }

  void check(bool succeeded) {
    const std::string error = handle_.take_error();
    if (!succeeded || !error.empty()) refuse_failure(error);
  }

  /// libtiff stops once a block is full, and so may never come to the checksum that shows damage.
  void verify_checksum(std::uint32_t block) {
    if (!has_checksums_) return;
    std::uint64_t offset = TIFFGetStrileOffset(tiff_, block);
    const std::uint64_t end = offset + TIFFGetStrileByteCount(tiff_, block);
    Inflater inflater(file_->place(), Inflater::Wrapper::zlib, [&] {
      const std::string_view bytes = file_->view(offset, std::min(end - offset, 256_KiB));
      offset += bytes.size();
      return bytes;
    });
    std::array<char, 32_KiB> discarded;
    while (inflater.read(discarded) == discarded.size()) continue;
  }

  /// Copies `rows` rows of the decoded block into the band, as whole samples.
  void place_block(std::size_t rows, std::size_t first_column, std::size_t plane) {
    const std::size_t samples =
        std::min(block_columns_, info_.columns - first_column) * (stored_channels_ / planes_);
    for (std::size_t row = 0; row < rows; ++row) {
      const std::byte* from = block_.as<std::byte>() + row * block_row_bytes_;
      std::byte* to = band_.as<std::byte>() + row * band_row_bytes_ +
                      (first_column * stored_channels_ + plane) * sample_bytes_;
      if (bits_ % 8 == 0 && planes_ == 1) {
        std::memcpy(to, from, samples * sample_bytes_);
        continue;
      }
      for (std::size_t index = 0; index < samples; ++index, to += planes_ * sample_bytes_) {
        if (bits_ % 8 == 0) {
          std::memcpy(to, from + index * sample_bytes_, sample_bytes_);
        } else {
          set_level(to, packed_sample(from, index, bits_));
        }
      }
    }
  }

  /// For uncompressed strips that are too large to hold, as libtiff would.
  void load_raw_row(std::size_t row) {
    for (std::size_t plane = 0; plane < planes_; ++plane) {
      auto* const start = block_.as<std::byte>();
      const std::uint64_t strip_offset = TIFFGetStrileOffset(tiff_, TIFFComputeStrip(tiff_, row, plane));
      file_->read_all(strip_offset + row % block_rows_ * block_row_bytes_, start, block_row_bytes_);
      if (TIFFIsByteSwapped(tiff_) != 0 && bits_ % 16 == 0) {
        for (std::byte* sample = start; sample != start + block_row_bytes_; sample += sample_bytes_)
          std::reverse(sample, sample + sample_bytes_);
      }
      place_block(1, 0, plane);
    }
  }

  /// For a compressed strip that is too large to hold. It can only be decoded from its start.
  void load_scanline(std::size_t row) {
    const std::size_t strip_start = round_down(row, block_rows_);
    const bool goes_on = band_first_row_ >= strip_start && band_first_row_ < row;
    if (!goes_on) verify_checksum(row / block_rows_);
    for (std::size_t next = goes_on ? band_first_row_ + 1 : strip_start; next <= row; ++next)
      check(TIFFReadScanline(tiff_, block_.as<void>(), next) == 1);
    place_block(1, 0, 0);
  }

  void load_blocks(std::size_t first_row) {
    const std::size_t rows = std::min(band_rows_, info_.rows - first_row);
    const auto size_bytes = static_cast<tmsize_t>(block_.size_bytes());
    for (std::size_t plane = 0; plane < planes_; ++plane) {
      for (std::size_t column = 0; column < info_.columns; column += block_columns_) {
        const std::uint32_t block = is_tiled_ ? TIFFComputeTile(tiff_, column, first_row, 0, plane)
                                              : TIFFComputeStrip(tiff_, first_row, plane);
        verify_checksum(block);
        const auto decode_block = is_tiled_ ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
        check(decode_block(tiff_, block, block_.as<void>(), size_bytes) >=
              static_cast<tmsize_t>(rows * block_row_bytes_));
        place_block(rows, column, plane);
      }
    }
  }

  void load_band(std::size_t first_row) {
    if (!by_scanlines_) {
      load_blocks(first_row);
    } else if (is_raw_) {
      load_raw_row(first_row);
    } else {
      load_scanline(first_row);
    }
    band_first_row_ = first_row;
  }

  /// Unsigned samples have one byte or two.
  [[nodiscard]] std::uint16_t level_at(const std::byte* sample) const {
    std::uint16_t level = std::to_integer<std::uint16_t>(*sample);
    if (sample_bytes_ == 2) std::memcpy(&level, sample, 2);
    return level;
  }
  void set_level(std::byte* sample, std::uint16_t level) const {
    *sample = static_cast<std::byte>(level);
    if (sample_bytes_ == 2) std::memcpy(sample, &level, 2);
  }

  void decode(const Interval& rows, std::byte* to) override {
    for (std::size_t row = rows.begin; row < rows.end; ++row, to += info_.row_bytes()) {
      if (round_down(row, band_rows_) != band_first_row_) load_band(round_down(row, band_rows_));
      const std::byte* from = band_.as<std::byte>() + (row - band_first_row_) * band_row_bytes_;
      if (palette_.empty()) std::memcpy(to, from, band_row_bytes_);
      if (palette_.empty() && !is_inverted_) continue;
      for (std::size_t column = 0; column < info_.columns; ++column) {
        const std::size_t offset = column * stored_channels_ * sample_bytes_;
        if (is_inverted_) {
          set_level(to + offset, (1U << bits_) - 1 - level_at(from + offset));
        } else {
          std::memcpy(to + 3 * column, &palette_[std::size_t{3} * level_at(from + offset)], 3);
        }
      }
    }
  }

  StoredFile file_;
  TiffHandle handle_;
  TIFF* tiff_;

  std::size_t stored_channels_ = 1;
  unsigned bits_ = 8;
  std::size_t sample_bytes_ = 1;  ///< In the band.
  bool is_inverted_ = false;
  std::vector<std::byte> palette_;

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

}  // namespace

std::unique_ptr<ImageReader> read_tiff(StoredFile file) {
  return std::make_unique<TiffReader>(std::move(file));
}

}  // namespace clfit::io
