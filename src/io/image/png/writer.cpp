#include <tiff.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

#include "base/bytes.hpp"
#include "io/image/png/codec.hpp"

namespace clfit::io {
namespace {

/// `rationals` are numerators and denominators in turn.
std::string as_png_fractions(const std::vector<std::uint64_t>& rationals) {
  std::string bytes;
  for (std::size_t index = 0; index + 1 < rationals.size(); index += 2) {
    const std::uint64_t denominator = std::max<std::uint64_t>(rationals[index + 1], 1);
    bytes += number_bytes((rationals[index] * png_fraction_denominator + denominator / 2) / denominator, 4);
  }
  return bytes;
}

/// Returns the PNG chunks that correspond to the tags of another format.
std::vector<Segment> chunks_from_tags(const Metadata& metadata, const PageInfo& page) {
  std::vector<Segment> chunks;
  // Samples of fewer than 8 bits are widened, and the blur then fills in the levels between, so all 8 count.
  if (const unsigned level = page.stretched_level; level > 255 && std::has_single_bit(level + 1))
    chunks.push_back({"sBIT", std::string(page.channels, static_cast<char>(std::bit_width(level)))});
  if (const auto resolution = metadata.resolution()) {
    const auto [across, down] = resolution->density;
    const double scale = resolution->is_per_inch ? inches_per_metre : 1e6 / std::max(across, down);
    const auto spelled = [&](double density) {
      return number_bytes(std::llround(std::clamp<double>(density * scale, 1, PNG_UINT_31_MAX)), 4);
    };
    chunks.push_back(
        {"pHYs", spelled(across) + spelled(down) + number_bytes(resolution->is_per_inch ? 1 : 0, 1)});
  }
  if (const auto gamma = metadata.gamma(); gamma.size() == 2)
    chunks.push_back({"gAMA", as_png_fractions({gamma[1], gamma[0]})});
  const std::string chromaticities = as_png_fractions(metadata.tags.numbers(TIFFTAG_WHITEPOINT)) +
                                     as_png_fractions(metadata.tags.numbers(TIFFTAG_PRIMARYCHROMATICITIES));
  if (chromaticities.size() == 32) chunks.push_back({"cHRM", chromaticities});
  const auto add_text = [&](std::string_view keyword, std::string_view text) {
    // The zeros end the keyword, say that the text is not compressed, and name no language.
    if (!text.empty()) chunks.push_back({"iTXt", std::string(keyword).append(5, '\0').append(text)});
  };
  if (std::string exif = metadata.exif(); !exif.empty()) chunks.push_back({"eXIf", std::move(exif)});
  add_text("Description", metadata.description());
  add_text(png_xmp_keyword, metadata.tags.text(TIFFTAG_XMLPACKET));
  return chunks;
}

/// A palette shows 8-bit measurements as their display table does, and leaves them as they are.
std::vector<png_color> palette_of(const Metadata& metadata, const PageInfo& page) {
  constexpr std::size_t levels = 256;
  const std::vector<std::uint64_t> map = metadata.tags.numbers(TIFFTAG_COLORMAP);
  std::vector<png_color> palette;
  if (page.kind != TypeKind::u8 || page.channels != 1 || (map.size() != 3 * levels && !page.is_zero_white))
    return palette;
  for (std::size_t level = 0; level < levels; ++level) {
    const auto part = [&](std::size_t colour) {
      return static_cast<png_byte>(map.size() == 3 * levels ? map[colour * levels + level] >> 8U
                                                            : levels - 1 - level);
    };
    palette.push_back({part(0), part(1), part(2)});
  }
  return palette;
}

/// libpng encodes each page as a file of its own. The chunks of those are put together into one, which is
/// animated if the input was.
class PngWriter : public ImageWriter {
 public:
  explicit PngWriter(const ImageTarget& target) : ImageWriter(target), metadata_(reader_->metadata(0)) {
    const bool is_from_png = reader_->format() == FileFormat::png;
    chunks_ = is_from_png ? metadata_.segments : chunks_from_tags(metadata_, info());
    const bool starts_animated =
        std::erase_if(chunks_, [](const Segment& chunk) { return chunk.name == "fcTL"; }) > 0;
    const std::size_t frame_count = reader_->pages().size() - (starts_animated ? 0 : 1);
    for (Segment& chunk : chunks_) {
      if (chunk.name == "acTL") chunk.contents.replace(0, 4, number_bytes(frame_count, 4));
    }
    palette_ = palette_of(metadata_, info());
    describe_image();
    if (metadata_.tags.has(TIFFTAG_ICCPROFILE) &&
        png_get_valid(handles_->png, handles_->header, PNG_INFO_iCCP) == 0)
      unfit_metadata.insert("colour profile");
  }

  void begin_page() override {
    if (page_ > 0) describe_image();
    trap_.around([&] {
      png_write_info(handles_->png, handles_->header);
      if (std::endian::native == std::endian::little) png_set_swap(handles_->png);
    });
    for (const auto& [type, delay] : reader_->metadata(page_).segments) {
      if (type != "fcTL") continue;
      // The frame covers the picture, replaces what was there, and stays.
      file_.write(png_chunk(type, number_bytes(sequence_number_++, 4) + number_bytes(info().columns, 4) +
                                      number_bytes(info().rows, 4) + number_bytes(0, 8) + delay +
                                      number_bytes(0, 2)));
    }
  }

  void encode(std::span<const std::byte> rows) override {
    trap_.around([&] {
      for (std::size_t offset = 0; offset < rows.size(); offset += info().row_bytes())
        png_write_row(handles_->png, reinterpret_cast<png_const_bytep>(&rows[offset]));
    });
  }

  void end_page() override {
    trap_.around([&] { png_write_end(handles_->png, nullptr); });
  }

 private:
  struct Handles {
    ~Handles() { png_destroy_write_struct(&png, &header); }
    png_structp png = nullptr;
    png_infop header = nullptr;
  };

  static void on_error(png_structp png, png_const_charp message) {
    auto& self = *static_cast<PngWriter*>(png_get_error_ptr(png));
    self.trap_.inside([&] { fail_encoding(self.place_, "libpng", message); });
  }

  static void on_write(png_structp png, png_bytep bytes, std::size_t size_bytes) {
    auto& self = *static_cast<PngWriter*>(png_get_io_ptr(png));
    self.trap_.inside([&] { self.take({reinterpret_cast<const char*>(bytes), size_bytes}); });
  }

  /// libpng writes the signature at once, and a chunk in parts, the last of which is its checksum.
  void take(std::string_view part) {
    if (open_chunk_.empty() && part == png_signature) return file_.write(page_ == 0 ? part : "");
    const std::string_view chunk = open_chunk_ += part;
    if (chunk.size() < 12 || chunk.size() < std::size_t{12} + number_in(chunk.substr(0, 4))) return;
    const std::string_view type = chunk.substr(4, 4);
    if (type == "IEND" ? page_ + 1 == reader_->pages().size() : page_ == 0) {
      file_.write(chunk);
    } else if (type == "IDAT") {
      file_.write(
          png_chunk("fdAT", number_bytes(sequence_number_++, 4).append(chunk.substr(8, chunk.size() - 12))));
    }
    if (type == "IHDR" && page_ == 0) {
      for (const auto& [name, contents] : chunks_) file_.write(png_chunk(name, contents));
    }
    open_chunk_.clear();
  }

  void describe_image() {
    handles_ = std::make_unique<Handles>();
    const std::string_view profile = page_ == 0 ? metadata_.tags.bytes(TIFFTAG_ICCPROFILE) : "";
    const int colour_type = !palette_.empty() ? PNG_COLOR_TYPE_PALETTE
                                              : (info().channels > 2 ? PNG_COLOR_MASK_COLOR : 0) |
                                                    (info().channels % 2 == 0 ? PNG_COLOR_MASK_ALPHA : 0);
    trap_.around([&] {
      png_structp png = handles_->png =
          png_create_write_struct(PNG_LIBPNG_VER_STRING, this, on_error, ignore_png_warning);
      png_infop header = handles_->header = png_create_info_struct(png);
      if (header == nullptr) throw std::bad_alloc();
      make_lenient(png);
      png_set_write_fn(png, this, on_write, [](png_structp) {});
      png_set_compression_buffer_size(png, 64_KiB);
      png_set_IHDR(png, header, info().columns, info().rows, info().kind == TypeKind::u16 ? 16 : 8,
                   colour_type, PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
      if (!palette_.empty()) png_set_PLTE(png, header, palette_.data(), static_cast<int>(palette_.size()));
      if (profile.empty()) return;
      png_set_iCCP(png, header, "ICC profile", PNG_COMPRESSION_TYPE_BASE,
                   reinterpret_cast<png_const_bytep>(profile.data()), profile.size());
    });
  }

  Metadata metadata_;
  std::vector<Segment> chunks_;  ///< These are written after the first page's header.
  std::vector<png_color> palette_;
  std::uint32_t sequence_number_ = 0;
  std::string open_chunk_;
  ErrorTrap trap_;
  std::unique_ptr<Handles> handles_;
};

}  // namespace

std::unique_ptr<ImageWriter> write_png(const ImageTarget& target) {
  return std::make_unique<PngWriter>(target);
}

}  // namespace clfit::io
