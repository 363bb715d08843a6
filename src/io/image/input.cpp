#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "io/image/formats.hpp"
#include "io/npy_header.hpp"

namespace clfit::io {
namespace {

using namespace std::string_view_literals;

template <class Sample>
void stretch_samples(std::byte* samples, std::size_t size_bytes, unsigned white_level) {
  for (std::byte* at = samples; at != samples + size_bytes; at += sizeof(Sample)) {
    Sample sample = 0;
    std::memcpy(&sample, at, sizeof sample);
    sample = (std::uint32_t{sample} * std::numeric_limits<Sample>::max() + white_level / 2) / white_level;
    std::memcpy(at, &sample, sizeof sample);
  }
}

[[noreturn]] void refuse_other_format(const Place& place, std::string_view start) {
  struct Other {
    std::size_t offset;
    std::string_view magic, what;
  };
  constexpr std::array<Other, 14> others{{
      {0, "GIF8", "a GIF"},
      {0, "BM", "a BMP"},
      {8, "WEBP", "a WebP"},
      {4, "ftyp", "a HEIF, AVIF or video file"},
      {4, "jP  ", "a JPEG 2000 file"},
      {0, "\x76\x2f\x31\x01", "an OpenEXR file"},
      {0, "P1", "a PBM"},
      {0, "P4", "a PBM"},
      {0, "P7", "a PAM"},
      {0, "PF", "a PFM"},
      {0, "Pf", "a PFM"},
      {0, "PK", "a ZIP or .npz archive"},
      {0, "%PDF", "a PDF"},
      {0, "version https://git-lfs", "a Git LFS pointer"},
  }};
  const auto other = std::find_if(others.begin(), others.end(), [&](const Other& format) {
    return start.substr(std::min(format.offset, start.size())).starts_with(format.magic);
  });
  refuse_at(place, "unsupported-format",
            other != others.end()
                ? fmt::format("the file is {}, which clfit does not read as an image", other->what)
                : fmt::format("the file is no image that clfit knows: it starts with {}",
                              excerpt(start.substr(0, 12))),
            "give a PNG, TIFF, JPEG, PGM, PPM or .npy file.");
}

}  // namespace

void ImageReader::use_full_range() {
  if (info_.white_level != 0) stretched_level_ = std::exchange(info_.white_level, 0);
}

void ImageReader::read(const Interval& rows, std::byte* to) {
  decode(rows, to);
  if (stretched_level_ == 0) return;
  const auto stretch =
      info_.kind == TypeKind::u8 ? stretch_samples<std::uint8_t> : stretch_samples<std::uint16_t>;
  stretch(to, rows.size() * info_.row_bytes(), stretched_level_);
}

void SequentialReader::decode(const Interval& rows, std::byte* to) {
  if (rows.empty()) return;
  if (rows.begin < next_row_) {
    restart();
    next_row_ = 0;
  }
  // Rows that nobody asked for land on the first one that somebody did.
  for (; next_row_ < rows.end; ++next_row_)
    decode_next(to + (std::max(next_row_, rows.begin) - rows.begin) * info_.row_bytes());
  if (next_row_ == info_.rows) finish();
}

void infer_colour(ImageInfo& info) {
  info.colour = info.channels < 3 ? Colour::grey : Colour::rgb;
  info.alpha = info.channels % 2 == 0 ? Alpha::straight : Alpha::none;
}

void check_declared_size(const Place& place, std::uint64_t columns, std::uint64_t rows,
                         std::uint64_t most_pixels) {
  constexpr std::uint64_t longest_side = 1'000'000'000;
  const std::string declared = fmt::format("its header declares {} x {} pixels", columns, rows);
  if (columns == 0 || rows == 0) refuse_damaged(place, declared);
  if (std::max(columns, rows) > longest_side) {
    refuse_at(place, "size-too-large",
              fmt::format("{}, and the limit for a side is {}", declared, longest_side),
              "check that the file is not damaged.");
  }
  if (columns * rows > most_pixels)
    refuse_truncated(place,
                     fmt::format("{}, but what follows has room for {} at most", declared, most_pixels));
}

Finding more_images_warning(const Place& place, std::string_view what) {
  return {
      .id = "image-part-dropped",
      .severity = Severity::warning,
      .message = fmt::format("{}: the file has several {}, and only the first is read.", place.name, what),
      .fix = "save each as a file of its own."};
}

int orientation_in_exif(std::string_view exif) {
  const auto number = [&](std::uint64_t offset, std::size_t size_bytes) {
    std::string bytes(exif.substr(std::min<std::uint64_t>(offset, exif.size()), size_bytes));
    if (exif.starts_with("II")) std::reverse(bytes.begin(), bytes.end());
    return big_endian_number(bytes);
  };
  constexpr std::uint32_t orientation_tag = 274;
  constexpr std::uint32_t long_type = 4;
  const std::uint64_t directory = number(4, 4);
  for (std::uint64_t index = 0; index < number(directory, 2); ++index) {
    const std::uint64_t entry = directory + 2 + 12 * index;
    if (number(entry, 2) != orientation_tag) continue;
    const std::uint32_t orientation = number(entry + 8, number(entry + 2, 2) == long_type ? 4 : 2);
    if (orientation >= 1 && orientation <= 8) return static_cast<int>(orientation);
  }
  return 1;
}

std::string exif_with_orientation(int orientation) {
  // A big-endian header, then a directory of one entry: tag 274, one 16-bit number. No directory follows.
  std::string exif("MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\0\0\0\0\0\0\0"sv);
  exif[19] = static_cast<char>(orientation);
  return exif;
}

std::unique_ptr<ImageReader> open_image(const std::filesystem::path& path) {
  auto input = std::make_unique<Input>(path);
  input->unpack_if_gzipped();
  const Place place{input->name()};
  const std::string start(input->peek(32));
  // A stream is held whole, so only once it is known to be an image.
  const auto file = [&] { return std::make_unique<StoredBytes>(std::move(input)); };
  if (start.empty()) refuse_truncated(place, "it is empty");
  const auto starts_with_any = [&](std::initializer_list<std::string_view> magics) {
    return std::any_of(magics.begin(), magics.end(),
                       [&](std::string_view magic) { return start.starts_with(magic); });
  };
  if (start.starts_with(npy_magic)) return read_npy_image(file());
  if (starts_with_any({"P2", "P3", "P5", "P6", "\xef\xbb\xbfP2", "\xef\xbb\xbfP3"})) return read_pnm(file());
  if (start.starts_with("\x89PNG")) return read_png(file());
  if (starts_with_any({"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv})) return read_tiff(file());
  if (start.starts_with("\xff\xd8\xff")) return read_jpeg(file());
  refuse_other_format(place, start);
}

}  // namespace clfit::io
