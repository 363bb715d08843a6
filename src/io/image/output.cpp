#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/image/formats.hpp"

namespace clfit::io {
namespace {

/// What a format can hold.
struct OutputFormat {
  std::string_view name;
  std::array<std::string_view, 3> extensions;
  std::unique_ptr<ImageEncoder> (*encoder)(const ImageTarget&);
  /// The widest samples, which are then unsigned integers; zero for any.
  std::size_t sample_bytes = 0;
  std::size_t longest_side = SIZE_MAX;
  bool has_rgb = true;
  bool has_cmyk = true;
  bool has_alpha = true;  ///< Or any other channel beyond the colour's.
  bool has_premultiplied_alpha = true;
  bool has_metadata = true;
  bool needs_full_range = true;
};

constexpr OutputFormat pnm_format(std::string_view name, std::array<std::string_view, 3> extensions,
                                  bool has_rgb) {
  return {.name = name,
          .extensions = extensions,
          .encoder = write_pnm,
          .sample_bytes = 2,
          .has_rgb = has_rgb,
          .has_cmyk = false,
          .has_alpha = false,
          .has_metadata = false,
          .needs_full_range = false};
}

constexpr std::array output_formats{
    OutputFormat{.name = "PNG",
                 .extensions = {".png"},
                 .encoder = write_png,
                 .sample_bytes = 2,
                 .has_cmyk = false,
                 .has_premultiplied_alpha = false},
    OutputFormat{.name = "TIFF", .extensions = {".tif", ".tiff"}, .encoder = write_tiff},
    OutputFormat{.name = "JPEG",
                 .extensions = {".jpg", ".jpeg", ".jfif"},
                 .encoder = write_jpeg,
                 .sample_bytes = 1,
                 .longest_side = 65500,
                 .has_alpha = false},
    pnm_format("PGM", {".pgm"}, false),
    pnm_format("PPM", {".ppm", ".pnm"}, true),
    OutputFormat{.name = ".npy",
                 .extensions = {".npy"},
                 .encoder = write_npy_image,
                 .has_metadata = false,
                 .needs_full_range = false}};

const OutputFormat& format_named_by(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  for (const OutputFormat& format : output_formats) {
    if (extension.empty() || std::count(format.extensions.begin(), format.extensions.end(), extension) == 0)
      continue;
    return format;
  }
  refuse_at({path.string()}, "unsupported-format",
            extension.empty() ? "the name has no extension to choose a format by"
                              : fmt::format("clfit writes no images of the type {}", excerpt(extension)),
            "end the name with .png, .tif, .jpg, .pgm, .ppm or .npy.");
}

/// What the image has and the format lacks; empty if nothing.
std::string misfit(const OutputFormat& format, const ImageInfo& info) {
  const bool is_unsigned = info.kind == TypeKind::u8 || info.kind == TypeKind::u16;
  if (format.sample_bytes != 0 && (!is_unsigned || scalar_bytes(info.kind) > format.sample_bytes))
    return kind_name(info.kind) + " samples";
  if (info.colour == Colour::cmyk && !format.has_cmyk) return "CMYK";
  if (info.alpha != Alpha::none && !format.has_alpha) return "alpha";
  if (info.alpha == Alpha::premultiplied && !format.has_premultiplied_alpha) return "premultiplied alpha";
  if ((info.channels > 1 && !format.has_rgb) ||
      (info.channels % 2 == 0 && info.colour != Colour::cmyk && !format.has_alpha)) {
    return counted(info.channels, "channel");
  }
  const bool is_empty = info.rows == 0 || info.columns == 0;
  if (std::max(info.rows, info.columns) > format.longest_side || (is_empty && format.name != ".npy"))
    return fmt::format("{} x {} pixels", info.columns, info.rows);
  return {};
}

}  // namespace

void fail_encoding(const Place& place, std::string_view library, std::string_view message) {
  fail("unwritable-file",
       fmt::format("{}: the image cannot be written: {} says {}.", place.name, library, excerpt(message)),
       "write another format.");
}

ImageOutput::ImageOutput(const std::filesystem::path& path, ImageReader& reader) : file_(path) {
  const Place place{path.string()};
  const OutputFormat& format = format_named_by(path);
  const ImageInfo& info = reader.info();
  if (const std::string lacking = misfit(format, info); !lacking.empty()) {
    std::vector<std::string_view> others;
    for (const OutputFormat& other : output_formats) {
      if (other.encoder != nullptr && misfit(other, info).empty()) others.push_back(other.extensions[0]);
    }
    refuse_at(place, "format-cannot-hold",
              fmt::format("the image has {}, which {} cannot hold", lacking, format.name),
              fmt::format("write {}.", fmt::join(others, " or ")));
  }
  if (format.needs_full_range) reader.use_full_range();
  encoder_ = format.encoder({file_, place, info});

  const auto warn = [&](std::string_view what) {
    warnings_.push_back(
        {.id = "image-part-dropped",
         .severity = Severity::warning,
         .message = fmt::format("{}: {} cannot hold the input's {}.", place.name, format.name, what),
         .fix = "write the input's own format if you need it."});
  };
  if (!info.icc_profile.empty() && (!format.has_metadata || encoder_->drops_profile)) warn("colour profile");
  if (info.orientation != 1 && !format.has_metadata) warn("orientation, so the pixels are written as stored");
}

ImageOutput::~ImageOutput() = default;

void ImageOutput::write(std::span<const std::byte> rows) { encoder_->write(rows); }

void ImageOutput::commit() {
  encoder_->finish();
  file_.commit();
}

}  // namespace clfit::io
