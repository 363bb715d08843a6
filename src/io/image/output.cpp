#include <fmt/format.h>
#include <tiff.h>

#include <algorithm>
#include <set>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "io/image/formats.hpp"

namespace clfit::io {
namespace {

/// The pages that a format can hold.
struct Capacity {
  /// The size of the widest unsigned integer. Zero allows any type and any channels.
  std::size_t sample_bytes = 0;
  std::size_t longest_side = SIZE_MAX;
  bool has_rgb = true;
  bool has_cmyk = false;
  bool has_alpha = false;
};

struct OutputFormat : Capacity {
  std::string_view name;
  FileFormat id;
  std::array<std::string_view, 4> extensions;
  std::unique_ptr<ImageWriter> (*create)(const ImageTarget&);
};

constexpr Capacity jpeg_capacity{.sample_bytes = 1, .longest_side = 65500, .has_cmyk = true};
constexpr std::array<OutputFormat, 6> output_formats{{
    {{.sample_bytes = 2, .has_alpha = true}, "PNG", FileFormat::png, {".png", ".apng"}, write_png},
    {{}, "TIFF", FileFormat::tiff, {".tif", ".tiff"}, write_tiff},
    {jpeg_capacity, "JPEG", FileFormat::jpeg, {".jpg", ".jpeg", ".jfif", ".mpo"}, write_jpeg},
    {{.sample_bytes = 2, .has_rgb = false}, "PGM", FileFormat::pnm, {".pgm"}, write_pnm},
    {{.sample_bytes = 2}, "PPM", FileFormat::pnm, {".ppm", ".pnm"}, write_pnm},
    {{}, ".npy", FileFormat::npy, {".npy"}, write_npy_image},
}};

const OutputFormat& format_named_by(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  for (const OutputFormat& format : output_formats) {
    if (!extension.empty() && std::ranges::count(format.extensions, extension) > 0) return format;
  }
  refuse_at({path.string()}, FindingId::unsupported_format,
            extension.empty() ? "the name has no extension to choose a format by"
                              : fmt::format("clfit writes no images of the type {}", excerpt(extension)),
            "end the name with .png, .tif, .jpg, .pgm, .ppm or .npy.");
}

/// Names what the page has that the format cannot hold. The text is empty if the page fits.
std::string page_misfit(const OutputFormat& format, const PageInfo& page) {
  const bool is_empty = page.rows == 0 || page.columns == 0;
  if (std::max(page.rows, page.columns) > format.longest_side || (is_empty && format.id != FileFormat::npy))
    return fmt::format("{} x {} pixels", page.columns, page.rows);
  if (format.id == FileFormat::tiff && page.channels > UINT16_MAX) return counted(page.channels, "channel");
  if (format.sample_bytes == 0) return {};
  const bool is_unsigned = page.kind == TypeKind::u8 || page.kind == TypeKind::u16;
  if (!is_unsigned || scalar_bytes(page.kind) > format.sample_bytes) return kind_name(page.kind) + " samples";
  if (page.colour == Colour::cmyk && !format.has_cmyk) return "CMYK";
  if (page.alpha != Alpha::none && !format.has_alpha) return "alpha";
  if (page.alpha == Alpha::premultiplied) return "premultiplied alpha";
  if (page.has_mask && !format.has_alpha) return "a mask";
  const std::size_t extra_channels = page.channels - page.colour_channels();
  if ((page.channels > 1 && !format.has_rgb) || extra_channels > (format.has_alpha ? 1 : 0))
    return counted(page.channels, "channel");
  if (extra_channels == 1 && page.alpha == Alpha::none && !page.has_mask && page.states_roles)
    return "an extra channel that is not alpha";
  return {};
}

/// As page_misfit(), for all pages of the file.
std::string misfit(const OutputFormat& format, const ImageReader& reader) {
  const PageInfo* first = nullptr;
  std::size_t page_count = 0;
  bool are_alike = true;
  for (const PageInfo& page : reader.pages()) {
    if (page.reduction && format.id != reader.format()) continue;
    if (std::string lacking = page_misfit(format, page); !lacking.empty()) return lacking;
    if (page_count++ == 0) first = &page;
    are_alike &= page.rows == first->rows && page.columns == first->columns &&
                 page.channels == first->channels && page.kind == first->kind;
  }
  // Most programs show only the first frame of a PNG, a JPEG or a PGM, so a stack is not turned into one.
  if (page_count == 1 || format.id == FileFormat::tiff || format.id == reader.format()) return {};
  if (format.id != FileFormat::npy) return counted(page_count, "page");
  return are_alike ? "" : counted(page_count, "page") + " of different sizes or types";
}

/// Adds the names of the page's metadata that the format has no place for.
void name_dropped_metadata(const OutputFormat& format, const ImageReader& reader, std::size_t page,
                           std::set<std::string>& names) {
  if (format.id == reader.format()) return;
  const PageInfo& info = reader.pages()[page];
  const Metadata metadata = reader.metadata(page);
  const TiffTags& tags = metadata.tags;
  if (std::ranges::count(metadata.segments, "cICP", &Segment::name) > 0 && !tags.has(TIFFTAG_ICCPROFILE))
    names.insert("cICP colour space");
  if (format.id == FileFormat::tiff) return;

  // These are GeoTIFF's scale, tie points, transformation and keys, and the rational polynomial coefficients.
  for (const std::uint16_t id : {33550, 33922, 34264, 34735, 50844}) {
    if (tags.has(id)) names.insert("georeferencing");
  }
  if (info.no_data) names.insert("no-data value");
  if (tags.has(tag_id::gdal_metadata)) names.insert("GDAL metadata");
  const bool has_palette = format.id == FileFormat::png && info.kind == TypeKind::u8 && info.channels == 1;
  if ((info.is_zero_white || tags.has(TIFFTAG_COLORMAP)) && !has_palette)
    names.insert("display table, so the samples are written as stored");
  if (format.id == FileFormat::png || format.id == FileFormat::jpeg) return;

  if (tags.has(TIFFTAG_ICCPROFILE)) names.insert("colour profile");
  // Pictures that say nothing are taken to have a gamma of about 2.2.
  if (const auto gamma = metadata.gamma();
      gamma.size() == 2 && gamma[1] != 0 && (10 * gamma[0] + gamma[1] / 2) / gamma[1] != 22)
    names.insert("gamma");
  if (tags.number(TIFFTAG_ORIENTATION, 1) != 1)
    names.insert("orientation, so the pixels are written as stored");
}

}  // namespace

void fail_encoding(const Place& place, std::string_view library, std::string_view message) {
  fail(FindingId::unwritable_file,
       fmt::format("{}: the image cannot be written: {} says {}.", place.name, library, excerpt(message)),
       "write another format.");
}

void prepare_for_output(const std::filesystem::path& path, ImageReader& reader) {
  const OutputFormat& format = format_named_by(path);
  if (const std::string lacking = misfit(format, reader); !lacking.empty()) {
    std::vector<std::string_view> others;
    for (const OutputFormat& other : output_formats) {
      if (misfit(other, reader).empty()) others.push_back(other.extensions[0]);
    }
    refuse_at({path.string()}, FindingId::format_cannot_hold,
              fmt::format("the image has {}, which {} cannot hold", lacking, format.name),
              fmt::format("write {}.", fmt::join(others, " or ")));
  }
  if (format.id != reader.format()) reader.skip_reduced_pages();
  const bool is_picture = format.id != FileFormat::tiff && format.id != FileFormat::npy;
  const bool keeps_range =
      format.id == FileFormat::npy || format.id == FileFormat::pnm || format.id == reader.format();
  for (std::size_t page = 0; page < reader.pages().size(); ++page) {
    if (!keeps_range) reader.use_full_range(page);
    if (is_picture && !reader.pages()[page].is_measured) reader.use_zero_as_black(page);
  }
}

void prepare_for_array(ImageReader& reader) {
  reader.skip_reduced_pages();
  const OutputFormat& npy = *std::ranges::find(output_formats, FileFormat::npy, &OutputFormat::id);
  if (const std::string lacking = misfit(npy, reader); !lacking.empty()) {
    refuse_at(reader.place(), FindingId::format_cannot_hold,
              fmt::format("the image has {}, which one array cannot hold", lacking),
              "save each page as a file of its own.");
  }
}

std::vector<Finding> warn_of_dropped_metadata(const std::filesystem::path& path, const ImageReader& reader,
                                              std::set<std::string> dropped) {
  const OutputFormat& format = format_named_by(path);
  for (std::size_t page = 0; page < reader.pages().size(); ++page)
    name_dropped_metadata(format, reader, page, dropped);
  std::vector<Finding> warnings;
  warnings.reserve(dropped.size());
  for (const std::string& what : dropped) {
    warnings.push_back(
        make_finding(FindingId::image_part_dropped, Severity::warning,
                     fmt::format("{}: {} cannot hold the input's {}.", path.string(), format.name, what),
                     "write the input's own format if you need it."));
  }
  return warnings;
}

std::unique_ptr<ImageWriter> create_image(const ImageTarget& target) {
  return format_named_by(target.path).create(target);
}

void ImageWriter::write(std::span<const std::byte> rows) {
  while (!rows.empty()) {
    const std::uint64_t page_bytes = reader_->pages().at(page_).size_bytes();
    if (written_page_bytes_ == 0) begin_page();
    // A format may copy what it is given, so a large image goes to it in parts.
    const std::uint64_t part_bytes = round_up(1_MiB, info().row_bytes());
    const auto part = rows.first(std::min({rows.size(), part_bytes, page_bytes - written_page_bytes_}));
    encode(part);
    rows = rows.subspan(part.size());
    written_page_bytes_ += part.size();
    if (written_page_bytes_ < page_bytes) continue;
    end_page();
    written_page_bytes_ = 0;
    ++page_;
  }
}

void ImageWriter::encode(std::span<const std::byte> rows) { file_.write(as_text(rows)); }

}  // namespace clfit::io
