#include <fmt/format.h>

#include <bit>
#include <cstring>

#include "base/bytes.hpp"
#include "io/file/memory.hpp"
#include "io/image/png/codec.hpp"

namespace clfit::io {
namespace {

class PngDecoder : public SequentialDecoder {
 public:
  PngDecoder(const StoredBytes& file, std::uint64_t packed_bytes) : file_(file), packed_bytes_(packed_bytes) {
    info_.is_compressed = true;
    PngDecoder::restart();
  }

  [[nodiscard]] std::string icc_profile() const {
    png_charp name = nullptr;
    int compression = 0;
    png_bytep profile = nullptr;
    png_uint_32 profile_bytes = 0;
    if (png_get_iCCP(handles_->png, handles_->header, &name, &compression, &profile, &profile_bytes) == 0)
      return {};
    return {reinterpret_cast<const char*>(profile), profile_bytes};
  }

 private:
  struct Handles {
    ~Handles() { png_destroy_read_struct(&png, &header, nullptr); }
    png_structp png = nullptr;
    png_infop header = nullptr;
  };

  static void on_error(png_structp png, png_const_charp message) {
    auto& self = *static_cast<PngDecoder*>(png_get_error_ptr(png));
    self.trap_.inside(
        [&] { refuse_damaged(self.file_.place(), fmt::format("libpng says {}", excerpt(message))); });
  }

  static void on_read(png_structp png, png_bytep to, std::size_t size_bytes) {
    auto& self = *static_cast<PngDecoder*>(png_get_io_ptr(png));
    self.trap_.inside([&] { self.file_.read_all(self.offset_bytes_, to, size_bytes); });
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
      png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, reinterpret_cast<png_const_bytep>("iCCP"),
                                  1);
      png_set_chunk_malloc_max(png, 64_MiB);
      png_read_info(png, header);
    });
    info_.columns = png_get_image_width(png, header);
    info_.rows = png_get_image_height(png, header);
    // Deflate packs 1032 bytes into one at best.
    const std::uint64_t pixel_bits =
        std::uint64_t{png_get_bit_depth(png, header)} * png_get_channels(png, header);
    check_declared_size(file_.place(), info_.columns, info_.rows, packed_bytes_ * 1032 * 8 / pixel_bits);
    trap_.around([&] {
      // Palettes become RGB, few bits become eight, and a transparent colour becomes alpha.
      png_set_expand(png);
      if (std::endian::native == std::endian::little) png_set_swap(png);
      passes_ = png_set_interlace_handling(png);
      png_read_update_info(png, header);
    });
    info_.channels = png_get_channels(png, header);
    info_.kind = png_get_bit_depth(png, header) == 16 ? TypeKind::u16 : TypeKind::u8;
    info_.colour = info_.channels < 3 ? Colour::grey : Colour::rgb;
    info_.alpha = info_.channels % 2 == 0 ? Alpha::straight : Alpha::none;
    info_.alpha_channel = info_.channels - 1;
  }

  /// No row of an interlaced image is complete until nearly all of the file is read.
  void hold_all_rows() {
    const std::size_t row_bytes = info_.row_bytes();
    require_memory(file_.place(), "the interlaced image", info_.rows * row_bytes);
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

  const StoredBytes& file_;
  std::uint64_t packed_bytes_;
  std::uint64_t offset_bytes_ = 0;
  ErrorTrap trap_;
  std::unique_ptr<Handles> handles_;
  int passes_ = 1;
  Pages held_;
  std::size_t next_held_row_ = 0;
};

}  // namespace

std::shared_ptr<SequentialDecoder> decode_png(const StoredBytes& file, std::uint64_t packed_bytes,
                                              std::string* icc_profile) {
  auto decoder = std::make_shared<PngDecoder>(file, packed_bytes);
  if (icc_profile != nullptr) *icc_profile = decoder->icc_profile();
  return decoder;
}

}  // namespace clfit::io
