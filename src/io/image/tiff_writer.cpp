#include <algorithm>

#include "core/bytes.hpp"
#include "io/image/formats.hpp"
#include "io/image/tiff_handle.hpp"

namespace clfit::io {
namespace {

/// BigTIFF only where 32-bit offsets might not do, since some programs cannot read it.
const char* tiff_mode(const ImageInfo& info) {
  return saturating_multiply(info.rows, info.row_bytes()) + info.icc_profile.size() > 4000_MiB ? "w8" : "w";
}

class TiffEncoder : public ImageEncoder {
 public:
  explicit TiffEncoder(const ImageTarget& target)
      : target_(target),
        handle_(tiff_mode(target.info), 0,
                [&file = target.file](std::uint64_t offset_bytes, char* bytes, std::size_t size_bytes) {
                  file.write_at(offset_bytes, {bytes, size_bytes});
                  return size_bytes;
                }),
        strip_rows_(std::clamp<std::size_t>(256_KiB / target.info.row_bytes(), 1, target.info.rows)) {
    check(handle_.get() != nullptr);
    describe_pixels(target.info);
    describe_metadata(target.info);
  }

  void write(std::span<const std::byte> rows) override {
    const std::size_t strip_bytes = strip_rows_ * target_.info.row_bytes();
    while (!rows.empty()) {
      const auto taken = rows.first(std::min(rows.size(), strip_bytes - strip_.size()));
      strip_.insert(strip_.end(), taken.begin(), taken.end());
      rows = rows.subspan(taken.size());
      if (strip_.size() == strip_bytes) write_strip();
    }
  }

  void finish() override {
    if (!strip_.empty()) write_strip();
    check(TIFFWriteDirectory(handle_.get()) != 0);
  }

 private:
  void check(bool succeeded) {
    const std::string error = handle_.take_error();
    if (!succeeded) fail_encoding(target_.place, "libtiff", error);
  }

  template <class... Values>
  void set(std::uint32_t tag, Values... values) {
    check(TIFFSetField(handle_.get(), tag, values...) != 0);
  }

  void describe_pixels(const ImageInfo& info) {
    set(TIFFTAG_IMAGEWIDTH, static_cast<std::uint32_t>(info.columns));
    set(TIFFTAG_IMAGELENGTH, static_cast<std::uint32_t>(info.rows));
    set(TIFFTAG_ROWSPERSTRIP, static_cast<std::uint32_t>(strip_rows_));
    set(TIFFTAG_SAMPLESPERPIXEL, static_cast<int>(info.channels));
    set(TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * scalar_bytes(info.kind)));
    set(TIFFTAG_SAMPLEFORMAT, is_real(info.kind)             ? SAMPLEFORMAT_IEEEFP
                              : is_signed_integer(info.kind) ? SAMPLEFORMAT_INT
                                                             : SAMPLEFORMAT_UINT);
    set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    const auto [photometric, colour_channels] =
        info.colour == Colour::grey  ? std::pair{PHOTOMETRIC_MINISBLACK, 1}
        : info.colour == Colour::rgb ? std::pair{PHOTOMETRIC_RGB, 3}
                                     : std::pair{PHOTOMETRIC_SEPARATED, 4};
    set(TIFFTAG_PHOTOMETRIC, photometric);
    std::array<std::uint16_t, 3> extras{};
    if (info.alpha != Alpha::none)
      extras[0] = info.alpha == Alpha::straight ? EXTRASAMPLE_UNASSALPHA : EXTRASAMPLE_ASSOCALPHA;
    if (const int count = static_cast<int>(info.channels) - colour_channels; count > 0)
      set(TIFFTAG_EXTRASAMPLES, count, extras.data());
    const bool compresses = info.is_compressed && TIFFIsCODECConfigured(COMPRESSION_ADOBE_DEFLATE) != 0;
    set(TIFFTAG_COMPRESSION, compresses ? COMPRESSION_ADOBE_DEFLATE : COMPRESSION_NONE);
    if (compresses && is_integer(info.kind)) set(TIFFTAG_PREDICTOR, PREDICTOR_HORIZONTAL);
  }

  void describe_metadata(const ImageInfo& info) {
    if (!info.icc_profile.empty())
      set(TIFFTAG_ICCPROFILE, static_cast<std::uint32_t>(info.icc_profile.size()), info.icc_profile.data());
    set(TIFFTAG_ORIENTATION, info.orientation);
    if (const auto& density = info.pixels_per_inch) {
      set(TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
      set(TIFFTAG_XRESOLUTION, (*density)[0]);
      set(TIFFTAG_YRESOLUTION, (*density)[1]);
    }
  }

  void write_strip() {
    check(TIFFWriteEncodedStrip(handle_.get(), next_strip_++, strip_.data(), std::ssize(strip_)) >= 0);
    strip_.clear();
  }

  ImageTarget target_;
  TiffHandle handle_;
  std::size_t strip_rows_;
  std::uint32_t next_strip_ = 0;
  /// A copy, since libtiff's predictor works in place.
  std::vector<std::byte> strip_;
};

}  // namespace

std::unique_ptr<ImageEncoder> write_tiff(const ImageTarget& target) {
  return std::make_unique<TiffEncoder>(target);
}

}  // namespace clfit::io
