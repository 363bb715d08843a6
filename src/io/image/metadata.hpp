// What a page says about itself besides its pixels, in a form that every format can read and write.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/image/tiff/tags.hpp"

namespace clfit::io {

/// Tags that libtiff has no name for in every version that clfit builds with.
namespace tag_id {
inline constexpr std::uint16_t metamorph_planes = 33629;
inline constexpr std::uint16_t zeiss_lsm = 34412;
inline constexpr std::uint16_t gdal_metadata = 42112;
inline constexpr std::uint16_t gdal_no_data = 42113;
}  // namespace tag_id

/// A PNG chunk's type or a JPEG segment's marker, and its contents.
struct Segment {
  std::string name;
  std::string contents;
};

struct Resolution {
  /// The pixels per inch along a row and down a column. Unless `is_per_inch` is set, only their ratio counts.
  std::array<double, 2> density{};
  bool is_per_inch = true;
};

struct Metadata {
  /// Returns nothing if the description only gives tifffile's array shape, which would be false in another
  /// format.
  [[nodiscard]] std::string_view description() const;
  [[nodiscard]] std::optional<Resolution> resolution() const;
  void set_resolution(const Resolution& resolution);
  /// The exponent that turns samples into light, such as 2.2, as Exif holds it: a numerator and a
  /// denominator. It is empty if there is none.
  [[nodiscard]] std::vector<std::uint64_t> gamma() const;
  void set_gamma(std::uint64_t numerator, std::uint64_t denominator);

  /// Takes the tags of an Exif block, from its TIFF header on, as far as they can be read. Call it first.
  void read_exif(std::string_view exif);
  /// Returns the Exif block for a PNG or a JPEG, or nothing if those formats hold all of its tags elsewhere.
  [[nodiscard]] std::string exif() const;

  /// Removes the tags that say how pixels are stored, and those that would be false or show the picture once
  /// it is blurred.
  void remove_stale_tags();

  /// Everything that TIFF has a tag for, whichever format it came from: the colour profile, resolution,
  /// orientation, description, XMP, Exif, georeferencing, and the display table.
  TiffTags tags;
  TiffTags mask_tags;  ///< The tags of the directory that held the page's mask.
  /// The chunks or segments that only the input's own format can hold.
  std::vector<Segment> segments;
  /// Names the parts that remove_stale_tags() left out and that deserve a warning.
  std::vector<std::string> uncopied;
};

}  // namespace clfit::io
