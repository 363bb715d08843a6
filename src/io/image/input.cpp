#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text_encoding.hpp"
#include "io/image/formats.hpp"
#include "io/npy/header.hpp"

namespace clfit::io {
namespace {

using namespace std::string_view_literals;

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
  refuse_at(place, FindingId::unsupported_format,
            other != others.end()
                ? fmt::format("the file is {}, which clfit does not read as an image", other->what)
                : fmt::format("the file is no image that clfit knows: it starts with {}",
                              excerpt(start.substr(0, 12))),
            "give a PNG, TIFF, JPEG, PGM, PPM or .npy file.");
}

}  // namespace

std::unique_ptr<ImageReader> open_image(const std::filesystem::path& path, LastAxis last_axis) {
  auto input = std::make_unique<Input>(path);
  input->unpack_if_gzipped();
  const Place place{input->name()};
  const std::string start(input->peek(32));
  // StoredBytes copies a pipe whole, so it is made only once the content is known to be an image.
  const auto file = [&] { return std::make_unique<StoredBytes>(std::move(input)); };
  if (start.empty()) refuse_truncated(place, "it is empty");
  const auto starts_with_any = [&](std::initializer_list<std::string_view> magics) {
    return std::any_of(magics.begin(), magics.end(),
                       [&](std::string_view magic) { return start.starts_with(magic); });
  };
  if (start.starts_with(npy_magic)) return read_npy_image(file(), last_axis);
  const std::string_view text = without_byte_order_mark(start);
  if (text.starts_with("P2") || text.starts_with("P3") || starts_with_any({"P5", "P6"}))
    return read_pnm(file());
  if (start.starts_with("\x89PNG")) return read_png(file());
  if (starts_with_any({"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv})) return read_tiff(file());
  if (start.starts_with("\xff\xd8\xff")) return read_jpeg(file());
  refuse_other_format(place, start);
}

}  // namespace clfit::io
