#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

// After <cstdio>, which these need.
#include <jerror.h>
#include <jpeglib.h>

#include "core/bytes.hpp"
#include "io/image/error_trap.hpp"
#include "io/image/formats.hpp"
#include "io/memory.hpp"

namespace clfit::io {
namespace {

constexpr std::string_view exif_prefix{"Exif\0\0", 6};
constexpr int exif_marker = JPEG_APP0 + 1;
constexpr int icc_marker = JPEG_APP0 + 2;
enum : std::uint8_t { per_inch = 1, per_centimetre = 2 };

std::array<char, JMSG_LENGTH_MAX> message_of(j_common_ptr codec) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  codec->err->format_message(codec, message.data());
  return message;
}

/// JPEG files hold CMYK as Photoshop writes it, with 0 for full ink.
void invert_inks(std::byte* row, std::size_t size_bytes) {
  std::transform(row, row + size_bytes, row, [](std::byte ink) { return ~ink; });
}

/// Ends a codec, which may not have been created yet.
template <class Codec>
struct OwnedCodec : Codec {
  OwnedCodec() : Codec{} {}
  OwnedCodec(const OwnedCodec&) = delete;
  OwnedCodec& operator=(const OwnedCodec&) = delete;
  ~OwnedCodec() { jpeg_destroy(reinterpret_cast<j_common_ptr>(static_cast<Codec*>(this))); }
};

class JpegReader : public SequentialReader {
 public:
  explicit JpegReader(StoredFile file) : file_(std::move(file)) {
    codec_.err = jpeg_std_error(&errors_);
    codec_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    source_.init_source = source_.term_source = [](j_decompress_ptr) {};
    source_.fill_input_buffer = on_read;
    source_.skip_input_data = on_skip;
    source_.resync_to_restart = jpeg_resync_to_restart;
    trap_.around([&] {
      jpeg_create_decompress(&codec_);
      codec_.src = &source_;
      jpeg_save_markers(&codec_, exif_marker, 0xffff);
      jpeg_save_markers(&codec_, icc_marker, 0xffff);
    });
    restart();
    describe();
  }

 private:
  template <class Codec>
  static JpegReader& self_of(Codec codec) {
    return *static_cast<JpegReader*>(codec->client_data);
  }

  static void on_error(j_common_ptr codec) {
    self_of(codec).trap_.inside([&] {
      const Place place = self_of(codec).file_->place();
      const std::string cause = fmt::format("libjpeg says \"{}\"", message_of(codec).data());
      const int code = codec->err->msg_code;
      if (code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
      if (code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED)
        refuse_at(place, "unsupported-format", cause, "save it as an ordinary 8-bit JPEG, or as TIFF.");
      refuse_damaged(place, cause);
    });
  }

  /// libjpeg only warns when it makes up pixels. Those warnings that leave them right may pass.
  static void on_message(j_common_ptr codec, int level) {
    const int code = codec->err->msg_code;
    const bool is_in_header = self_of(codec).codec_.input_scan_number == 0;
    const bool is_harmless =
        (code == JWRN_EXTRANEOUS_DATA && (is_in_header || codec->err->msg_parm.i[0] <= 16)) ||
        code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL ||
        code == JWRN_BOGUS_ICC;
    if (level < 0 && !is_harmless) on_error(codec);
  }

  static boolean on_read(j_decompress_ptr codec) {
    JpegReader& self = self_of(codec);
    self.trap_.inside([&] {
      const std::string_view bytes = self.file_->view(self.offset_bytes_, 64_KiB);
      if (bytes.empty()) {
        refuse_truncated(self.file_->place(),
                         fmt::format("it ends after {} bytes, inside the image", self.file_->size_bytes()));
      }
      self.source_.next_input_byte = reinterpret_cast<const JOCTET*>(bytes.data());
      self.source_.bytes_in_buffer = bytes.size();
      self.offset_bytes_ += bytes.size();
    });
    return TRUE;
  }

  static void on_skip(j_decompress_ptr codec, long count) {
    const auto skipped_bytes = static_cast<std::size_t>(std::max(count, 0L));
    const std::size_t buffered_bytes = std::min(skipped_bytes, codec->src->bytes_in_buffer);
    codec->src->next_input_byte += buffered_bytes;
    codec->src->bytes_in_buffer -= buffered_bytes;
    self_of(codec).offset_bytes_ += skipped_bytes - buffered_bytes;
  }

  void restart() override {
    offset_bytes_ = source_.bytes_in_buffer = 0;
    is_started_ = false;
    trap_.around([&] {
      jpeg_abort_decompress(&codec_);
      jpeg_read_header(&codec_, TRUE);
    });
  }

  void describe() {
    // With Huffman codes, each block of 8 x 8 pixels takes a bit at least. Arithmetic codes go on without
    // complaint after their data has ended, and only a blank image comes near this bound.
    check_declared_size(file_->place(), codec_.image_width, codec_.image_height,
                        file_->size_bytes() * (codec_.arith_code != 0 ? 2048 : 8) * 64);
    bool is_held_whole = false;
    trap_.around([&] { is_held_whole = jpeg_has_multiple_scans(&codec_) != FALSE; });
    std::uint64_t held_bytes = 0;
    for (const jpeg_component_info& component : std::span(codec_.comp_info, codec_.num_components))
      held_bytes += sizeof(JBLOCK) * component.width_in_blocks * component.height_in_blocks;
    if (is_held_whole) require_memory(file_->place(), "the progressive image", held_bytes);
    if (codec_.out_color_space == JCS_UNKNOWN) {
      refuse_at(file_->place(), "unsupported-format",
                fmt::format("its {} components are neither grey, colour nor CMYK", codec_.num_components),
                "save it as TIFF.");
    }
    info_ = {.rows = codec_.image_height,
             .columns = codec_.image_width,
             .channels = static_cast<std::size_t>(codec_.num_components),
             .colour = codec_.num_components == 1   ? Colour::grey
                       : codec_.num_components == 3 ? Colour::rgb
                                                    : Colour::cmyk,
             .is_compressed = true};
    if (codec_.density_unit == per_inch || codec_.density_unit == per_centimetre) {
      const double scale = codec_.density_unit == per_inch ? 1 : 2.54;
      info_.pixels_per_inch = {codec_.X_density * scale, codec_.Y_density * scale};
    }
    for (jpeg_saved_marker_ptr marker = codec_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view contents(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (marker->marker == exif_marker && contents.starts_with(exif_prefix) && info_.orientation == 1)
        info_.orientation = orientation_in_exif(contents.substr(exif_prefix.size()));
    }
    JOCTET* profile = nullptr;
    unsigned profile_bytes = 0;
    trap_.around([&] { jpeg_read_icc_profile(&codec_, &profile, &profile_bytes); });
    info_.icc_profile.assign(profile, profile + profile_bytes);
    std::free(profile);
  }

  void decode_next(std::byte* to) override {
    auto* row = reinterpret_cast<JSAMPROW>(to);
    trap_.around([&] {
      // A progressive file is read whole at this point.
      if (!std::exchange(is_started_, true)) jpeg_start_decompress(&codec_);
      jpeg_read_scanlines(&codec_, &row, 1);
    });
    if (info_.colour == Colour::cmyk) invert_inks(to, info_.row_bytes());
  }

  void finish() override {
    trap_.around([&] { jpeg_finish_decompress(&codec_); });
  }

  StoredFile file_;
  std::uint64_t offset_bytes_ = 0;
  bool is_started_ = false;
  ErrorTrap trap_;
  jpeg_error_mgr errors_{};
  jpeg_source_mgr source_{};
  OwnedCodec<jpeg_decompress_struct> codec_;
};

class JpegEncoder : public ImageEncoder {
 public:
  explicit JpegEncoder(const ImageTarget& target) : target_(target), buffer_(64_KiB) {
    const ImageInfo& info = target.info;
    codec_.err = jpeg_std_error(&errors_);
    codec_.client_data = this;
    errors_.error_exit = [](j_common_ptr codec) {
      self_of(codec).trap_.inside(
          [&] { fail_encoding(self_of(codec).target_.place, "libjpeg", message_of(codec).data()); });
    };
    errors_.emit_message = [](j_common_ptr, int) {};
    destination_.init_destination = [](j_compress_ptr codec) { self_of(codec).flush(0); };
    destination_.empty_output_buffer = [](j_compress_ptr codec) -> boolean {
      self_of(codec).flush(self_of(codec).buffer_.size());
      return TRUE;
    };
    destination_.term_destination = [](j_compress_ptr codec) {
      self_of(codec).flush(self_of(codec).buffer_.size() - codec->dest->free_in_buffer);
    };
    // A profile is split over 255 markers at most.
    drops_profile = info.icc_profile.size() > std::size_t{255} * 65519;
    const std::string exif = std::string(exif_prefix) + exif_with_orientation(info.orientation);
    trap_.around([&] {
      jpeg_create_compress(&codec_);
      codec_.dest = &destination_;
      describe_image(info);
      jpeg_start_compress(&codec_, TRUE);
      if (info.orientation != 1)
        jpeg_write_marker(&codec_, exif_marker, reinterpret_cast<const JOCTET*>(exif.data()), exif.size());
      if (!info.icc_profile.empty() && !drops_profile) {
        jpeg_write_icc_profile(&codec_, reinterpret_cast<const JOCTET*>(info.icc_profile.data()),
                               info.icc_profile.size());
      }
    });
  }

  void write(std::span<const std::byte> rows) override {
    std::vector<std::byte> row(target_.info.row_bytes());
    auto* samples = reinterpret_cast<JSAMPROW>(row.data());
    for (std::size_t offset = 0; offset < rows.size(); offset += row.size()) {
      std::copy_n(&rows[offset], row.size(), row.data());
      if (target_.info.colour == Colour::cmyk) invert_inks(row.data(), row.size());
      trap_.around([&] { jpeg_write_scanlines(&codec_, &samples, 1); });
    }
  }

  void finish() override {
    trap_.around([&] { jpeg_finish_compress(&codec_); });
  }

 private:
  template <class Codec>
  static JpegEncoder& self_of(Codec codec) {
    return *static_cast<JpegEncoder*>(codec->client_data);
  }

  void flush(std::size_t size_bytes) {
    trap_.inside([&] { target_.file.write({reinterpret_cast<const char*>(buffer_.data()), size_bytes}); });
    destination_.next_output_byte = buffer_.data();
    destination_.free_in_buffer = buffer_.size();
  }

  void describe_image(const ImageInfo& info) {
    codec_.image_width = info.columns;
    codec_.image_height = info.rows;
    codec_.input_components = static_cast<int>(info.channels);
    codec_.in_color_space = info.channels == 1 ? JCS_GRAYSCALE : info.channels == 3 ? JCS_RGB : JCS_CMYK;
    jpeg_set_defaults(&codec_);
    // Smooth gradients show every step, so the quality is high and the colours keep their resolution.
    jpeg_set_quality(&codec_, 95, TRUE);
    codec_.comp_info[0].h_samp_factor = codec_.comp_info[0].v_samp_factor = 1;
    if (const auto& density = info.pixels_per_inch) {
      codec_.density_unit = per_inch;
      codec_.X_density = std::clamp(std::lround((*density)[0]), 1L, 65535L);
      codec_.Y_density = std::clamp(std::lround((*density)[1]), 1L, 65535L);
    }
  }

  ImageTarget target_;
  std::vector<JOCTET> buffer_;
  ErrorTrap trap_;
  jpeg_error_mgr errors_{};
  jpeg_destination_mgr destination_{};
  OwnedCodec<jpeg_compress_struct> codec_;
};

}  // namespace

std::unique_ptr<ImageReader> read_jpeg(StoredFile file) {
  return std::make_unique<JpegReader>(std::move(file));
}

std::unique_ptr<ImageEncoder> write_jpeg(const ImageTarget& target) {
  return std::make_unique<JpegEncoder>(target);
}

}  // namespace clfit::io
