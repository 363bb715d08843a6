#include <fmt/format.h>
#include <png.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/bytes.hpp"
#include "io/image/error_trap.hpp"
#include "io/image/formats.hpp"

namespace clfit::io {
namespace {

constexpr double inches_per_metre = 1 / 0.0254;

/// What both directions set: any size, any profile that is legal, and no complaints about small things.
void make_lenient(png_structp png) {
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  png_set_benign_errors(png, 1);
  png_set_option(png, PNG_SKIP_sRGB_CHECK_PROFILE, PNG_OPTION_ON);
}

void ignore_png_warning(png_structp /*png*/, png_const_charp /*message*/) {}

class PngReader : public SequentialReader {
 public:
  explicit PngReader(StoredFile file) : file_(std::move(file)) {
    info_.is_compressed = true;
    survey_chunks();
    restart();
    read_metadata();
  }

 private:
  struct Handles {
    ~Handles() { png_destroy_read_struct(&png, &header, nullptr); }
    png_structp png = nullptr;
    png_infop header = nullptr;
  };

  /// Finds a truncated file without decoding it, and the chunks that may follow the pixels.
  void survey_chunks() {
    if (file_->view(0, 8) != "\x89PNG\r\n\x1a\n")
      refuse_damaged(file_->place(), "its PNG signature is garbled");
    for (std::uint64_t offset = 8;;) {
      const std::string start(file_->view(offset, 8));
      const std::uint64_t size_bytes = big_endian_number(std::string_view(start).substr(0, 4));
      if (offset + 12 + size_bytes > file_->size_bytes()) {
        refuse_truncated(file_->place(),
                         fmt::format("it ends after {} bytes, before its last chunk", file_->size_bytes()));
      }
      const std::string type = start.substr(4);
      if (type == "IEND") return;
      const auto contents = [&] { return file_->view(offset + 8, std::min(size_bytes, 64_KiB)); };
      if (type == "IDAT") packed_bytes_ += size_bytes;
      if (type == "iCCP") has_profile_ = true;
      // Some programs copy the block from a JPEG with its prefix.
      if (type == "eXIf")
        info_.orientation =
            orientation_in_exif(contents().substr(contents().starts_with("Exif") && size_bytes > 6 ? 6 : 0));
      if (type == "acTL" && warnings_.empty())
        warnings_.push_back(more_images_warning(file_->place(), "frames"));
      auto& kept = info_.png_colour_chunks;
      if (packed_bytes_ == 0 && (type == "gAMA" || type == "cHRM" || type == "sRGB" || type == "cICP") &&
          std::none_of(kept.begin(), kept.end(), [&](const auto& chunk) { return chunk.first == type; }))
        kept.emplace_back(type, contents());
      offset += 12 + size_bytes;
    }
  }

  static void on_error(png_structp png, png_const_charp message) {
    auto& self = *static_cast<PngReader*>(png_get_error_ptr(png));
    self.trap_.inside(
        [&] { refuse_damaged(self.file_->place(), fmt::format("libpng says {}", excerpt(message))); });
  }

  static void on_read(png_structp png, png_bytep to, std::size_t size_bytes) {
    auto& self = *static_cast<PngReader*>(png_get_io_ptr(png));
    self.trap_.inside([&] { self.file_->read_all(self.offset_bytes_, to, size_bytes); });
    self.offset_bytes_ += size_bytes;
  }

  void restart() override {
    next_held_row_ = 0;
    if (held_.size_bytes() > 0) return;
    offset_bytes_ = 0;
    handles_ = std::make_unique<Handles>();
    png_structp& png = handles_->png;
    png_infop& header = handles_->header;
    trap_.around([&] {
      png = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, ignore_png_warning);
      header = png_create_info_struct(png);
      if (header == nullptr) throw std::bad_alloc();
      make_lenient(png);
      png_set_read_fn(png, this, on_read);
      png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
      // Otherwise libpng unpacks and holds all text, and drops a profile that other chunks contradict.
      png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                  reinterpret_cast<png_const_bytep>("iCCP\0pHYs"), 2);
      png_set_chunk_malloc_max(png, 64_MiB);
      png_read_info(png, header);
    });
    info_.columns = png_get_image_width(png, header);
    info_.rows = png_get_image_height(png, header);
    // Deflate packs 1032 bytes into one at best.
    const std::uint64_t pixel_bits =
        std::uint64_t{png_get_bit_depth(png, header)} * png_get_channels(png, header);
    check_declared_size(file_->place(), info_.columns, info_.rows, packed_bytes_ * 1032 * 8 / pixel_bits);
    trap_.around([&] {
      // Palettes become RGB, few bits become eight, and a transparent colour becomes alpha.
      png_set_expand(png);
      if (std::endian::native == std::endian::little) png_set_swap(png);
      passes_ = png_set_interlace_handling(png);
      png_read_update_info(png, header);
    });
    info_.channels = png_get_channels(png, header);
    info_.kind = png_get_bit_depth(png, header) == 16 ? TypeKind::u16 : TypeKind::u8;
    infer_colour(info_);
  }

  void read_metadata() {
    png_charp name = nullptr;
    int compression = 0;
    png_bytep profile = nullptr;
    png_uint_32 profile_bytes = 0;
    if (png_get_iCCP(handles_->png, handles_->header, &name, &compression, &profile, &profile_bytes) != 0) {
      info_.icc_profile.assign(reinterpret_cast<const char*>(profile), profile_bytes);
      // A file should have only one of the two.
      std::erase_if(info_.png_colour_chunks, [](const auto& chunk) { return chunk.first == "sRGB"; });
    } else if (has_profile_) {
      warnings_.push_back(
          {.id = "image-part-dropped",
           .severity = Severity::warning,
           .message =
               fmt::format("{}: its colour profile is malformed, or is for other colours, and is left out.",
                           file_->place().name),
           .fix = "give the result a profile if it needs one."});
    }
    const png_uint_32 across = png_get_x_pixels_per_meter(handles_->png, handles_->header);
    const png_uint_32 down = png_get_y_pixels_per_meter(handles_->png, handles_->header);
    if (across > 0 && down > 0) info_.pixels_per_inch = {across / inches_per_metre, down / inches_per_metre};
  }

  /// No row of an interlaced image is complete until nearly all of the file is read.
  void hold_all_rows() {
    const std::size_t row_bytes = info_.row_bytes();
    require_memory(file_->place(), "the interlaced image", info_.rows * row_bytes);
    held_.resize(info_.rows * row_bytes);
    trap_.around([&] {
      for (std::size_t turn = 0; turn < passes_ * info_.rows; ++turn)
        png_read_row(handles_->png, held_.as<png_byte>() + turn % info_.rows * row_bytes, nullptr);
      png_read_end(handles_->png, nullptr);
    });
  }

  void decode_next(std::byte* to) override {
    if (passes_ == 1)
      return trap_.around([&] { png_read_row(handles_->png, reinterpret_cast<png_bytep>(to), nullptr); });
    if (held_.size_bytes() == 0) hold_all_rows();
    std::memcpy(to, held_.as<std::byte>() + next_held_row_++ * info_.row_bytes(), info_.row_bytes());
  }

  void finish() override {
    if (passes_ == 1) trap_.around([&] { png_read_end(handles_->png, nullptr); });
  }

  StoredFile file_;
  std::uint64_t offset_bytes_ = 0;
  std::uint64_t packed_bytes_ = 0;
  bool has_profile_ = false;
  ErrorTrap trap_;
  std::unique_ptr<Handles> handles_;
  int passes_ = 1;
  Pages held_;
  std::size_t next_held_row_ = 0;
};

class PngEncoder : public ImageEncoder {
 public:
  explicit PngEncoder(const ImageTarget& target) : target_(target) {
    const ImageInfo& info = target.info;
    auto chunks = info.png_colour_chunks;
    if (info.orientation != 1) chunks.emplace_back("eXIf", exif_with_orientation(info.orientation));
    trap_.around([&] {
      png_structp png = handles_.png =
          png_create_write_struct(PNG_LIBPNG_VER_STRING, this, on_error, ignore_png_warning);
      handles_.header = png_create_info_struct(png);
      if (handles_.header == nullptr) throw std::bad_alloc();
      make_lenient(png);
      png_set_write_fn(png, this, on_write, [](png_structp) {});
      png_set_compression_buffer_size(png, 64_KiB);
      describe_image(info);
      png_write_info(png, handles_.header);
      for (const auto& [type, contents] : chunks)
        png_write_chunk(png, bytes_of(type), bytes_of(contents), contents.size());
      if (std::endian::native == std::endian::little) png_set_swap(png);
    });
  }

  void write(std::span<const std::byte> rows) override {
    trap_.around([&] {
      for (std::size_t offset = 0; offset < rows.size(); offset += target_.info.row_bytes())
        png_write_row(handles_.png, reinterpret_cast<png_const_bytep>(&rows[offset]));
    });
  }

  void finish() override {
    trap_.around([&] { png_write_end(handles_.png, nullptr); });
  }

 private:
  struct Handles {
    ~Handles() { png_destroy_write_struct(&png, &header); }
    png_structp png = nullptr;
    png_infop header = nullptr;
  };

  static png_const_bytep bytes_of(const std::string& text) {
    return reinterpret_cast<png_const_bytep>(text.data());
  }

  static void on_error(png_structp png, png_const_charp message) {
    auto& self = *static_cast<PngEncoder*>(png_get_error_ptr(png));
    self.trap_.inside([&] { fail_encoding(self.target_.place, "libpng", message); });
  }

  static void on_write(png_structp png, png_bytep bytes, std::size_t size_bytes) {
    auto& self = *static_cast<PngEncoder*>(png_get_io_ptr(png));
    self.trap_.inside([&] { self.target_.file.write({reinterpret_cast<const char*>(bytes), size_bytes}); });
  }

  void describe_image(const ImageInfo& info) {
    const int colour_type =
        (info.channels > 2 ? PNG_COLOR_MASK_COLOR : 0) | (info.channels % 2 == 0 ? PNG_COLOR_MASK_ALPHA : 0);
    png_set_IHDR(handles_.png, handles_.header, info.columns, info.rows, info.kind == TypeKind::u16 ? 16 : 8,
                 colour_type, PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    if (!info.icc_profile.empty()) {
      png_set_iCCP(handles_.png, handles_.header, "ICC profile", PNG_COMPRESSION_TYPE_BASE,
                   bytes_of(info.icc_profile), info.icc_profile.size());
      drops_profile = png_get_valid(handles_.png, handles_.header, PNG_INFO_iCCP) == 0;
    }
    if (const auto& density = info.pixels_per_inch) {
      png_set_pHYs(handles_.png, handles_.header, std::lround((*density)[0] * inches_per_metre),
                   std::lround((*density)[1] * inches_per_metre), PNG_RESOLUTION_METER);
    }
  }

  ImageTarget target_;
  ErrorTrap trap_;
  Handles handles_;
};

}  // namespace

std::unique_ptr<ImageReader> read_png(StoredFile file) {
  return std::make_unique<PngReader>(std::move(file));
}

std::unique_ptr<ImageEncoder> write_png(const ImageTarget& target) {
  return std::make_unique<PngEncoder>(target);
}

}  // namespace clfit::io
