#include "io/image/metadata.hpp"

#include <tiffio.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "base/arithmetic.hpp"

namespace clfit::io {
namespace {

struct UncopiedTags {
  std::uint16_t first_id;
  std::uint16_t last_id;
  std::string_view name;
};

/// Those without a name describe the input's encoding, and the writer makes its own. The others get a
/// warning: they hold offsets into the file that they came from, or copies of the picture.
constexpr std::array<UncopiedTags, 22> uncopied_tags{{
    {TIFFTAG_IMAGEWIDTH, TIFFTAG_PHOTOMETRIC},
    {TIFFTAG_FILLORDER, TIFFTAG_FILLORDER},
    {TIFFTAG_STRIPOFFSETS, TIFFTAG_STRIPOFFSETS},
    {TIFFTAG_SAMPLESPERPIXEL, TIFFTAG_STRIPBYTECOUNTS},
    {TIFFTAG_PLANARCONFIG, TIFFTAG_PLANARCONFIG},
    {TIFFTAG_FREEOFFSETS, TIFFTAG_FREEBYTECOUNTS},
    {TIFFTAG_GROUP3OPTIONS, TIFFTAG_GROUP4OPTIONS},
    {TIFFTAG_PREDICTOR, TIFFTAG_PREDICTOR},
    {TIFFTAG_TILEWIDTH, TIFFTAG_SUBIFD},
    {TIFFTAG_EXTRASAMPLES, TIFFTAG_SAMPLEFORMAT},
    {TIFFTAG_JPEGTABLES, TIFFTAG_JPEGTABLES},
    {TIFFTAG_JPEGPROC, TIFFTAG_JPEGACTABLES},
    {TIFFTAG_YCBCRCOEFFICIENTS, TIFFTAG_REFERENCEBLACKWHITE},
    {TIFFTAG_MATTEING, TIFFTAG_TILEDEPTH},
    {TIFFTAG_LERC_PARAMETERS, TIFFTAG_LERC_PARAMETERS},
    {33471, 33471, "Olympus's SIS tags"},
    {33560, 33560, "Olympus's SIS tags"},
    {33628, 33631, "MetaMorph's STK tags"},
    {tag_id::zeiss_lsm, tag_id::zeiss_lsm, "Zeiss's LSM tag"},
    {37706, 37706, "the TVIPS tag"},
    {37724, 37724, "Photoshop's layers"},
    {TIFFTAG_DNGPRIVATEDATA, TIFFTAG_DNGPRIVATEDATA, "DNG's private data"},
}};

/// The tags of a first directory that readers of Exif expect, and Windows's rating, title and keywords.
bool belongs_in_exif(const TiffTag& tag) {
  constexpr auto ids = std::to_array<std::uint16_t>(
      {TIFFTAG_DOCUMENTNAME, TIFFTAG_MAKE, TIFFTAG_MODEL, TIFFTAG_ORIENTATION, TIFFTAG_PAGENAME,
       TIFFTAG_SOFTWARE, TIFFTAG_DATETIME, TIFFTAG_ARTIST, TIFFTAG_HOSTCOMPUTER, TIFFTAG_WHITEPOINT,
       TIFFTAG_PRIMARYCHROMATICITIES, TIFFTAG_COPYRIGHT, TIFFTAG_EXIFIFD, TIFFTAG_GPSIFD});
  return std::ranges::count(ids, tag.id) > 0 || tag.id == 18246 || (tag.id >= 40091 && tag.id <= 40095);
}

/// Photoshop's resources are a list of blocks: a signature, an id, a padded name, a size and padded contents.
std::string without_thumbnails(std::string_view resources) {
  std::string kept;
  while (resources.size() >= 12) {
    const std::size_t size_offset = 6 + round_up(1 + number_in(resources.substr(6, 1)), 2);
    if (size_offset + 4 > resources.size()) break;
    const std::string_view block =
        resources.substr(0, size_offset + 4 + round_up(number_in(resources.substr(size_offset, 4)), 2));
    const std::uint64_t id = number_in(block.substr(4, 2));
    if (id != 1033 && id != 1036) kept += block;
    resources.remove_prefix(block.size());
  }
  return kept;
}

/// GDAL caches each band's mean, extremes and deviation, and would go on reporting the old ones.
std::string without_statistics(std::string_view xml) {
  constexpr std::string_view item_end = "</Item>";
  std::string kept;
  for (;;) {
    const std::size_t begin = xml.find("<Item name=\"STATISTICS_");
    const std::size_t end = xml.find(item_end, begin);
    if (end == std::string_view::npos) return kept += xml;
    kept += xml.substr(0, begin);
    xml.remove_prefix(end + item_end.size());
  }
}

}  // namespace

std::string_view Metadata::description() const {
  const std::string_view text = tags.text(TIFFTAG_IMAGEDESCRIPTION);
  return text.starts_with("{\"shape\":") ? "" : text.substr(0, text.find('\0'));
}

std::optional<Resolution> Metadata::resolution() const {
  const std::uint64_t unit = tags.number(TIFFTAG_RESOLUTIONUNIT, RESUNIT_INCH);
  Resolution result{.is_per_inch = unit == RESUNIT_INCH || unit == RESUNIT_CENTIMETER};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const std::vector<std::uint64_t> ratio = tags.numbers(TIFFTAG_XRESOLUTION + axis);
    if (ratio.size() != 2 || ratio[0] == 0 || ratio[1] == 0) return std::nullopt;
    result.density[axis] = static_cast<double>(ratio[0]) / static_cast<double>(ratio[1]) *
                           (unit == RESUNIT_CENTIMETER ? 2.54 : 1);
  }
  if (!result.is_per_inch && result.density[0] == result.density[1]) return std::nullopt;
  return result;
}

void Metadata::set_resolution(const Resolution& resolution) {
  if (resolution.density[0] <= 0 || resolution.density[1] <= 0) return;
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const double density = resolution.density[axis];
    // Four decimals hold a whole number of pixels a metre exactly.
    const std::uint64_t denominator = density == std::floor(density) || density > 4e5 ? 1 : 10000;
    const auto numerator =
        static_cast<std::uint64_t>(std::llround(density * static_cast<double>(denominator)));
    tags.set_numbers(TIFFTAG_XRESOLUTION + axis, TagType::rational, {numerator, denominator});
  }
  tags.set_numbers(TIFFTAG_RESOLUTIONUNIT, TagType::u16, {resolution.is_per_inch ? 2U : 1U});
}

std::vector<std::uint64_t> Metadata::gamma() const {
  const TiffTag* exif_tags = tags.find(TIFFTAG_EXIFIFD);
  if (exif_tags == nullptr) return {};
  return TiffTags{tags.is_big_endian, exif_tags->children}.numbers(EXIFTAG_GAMMA);
}

void Metadata::set_gamma(std::uint64_t numerator, std::uint64_t denominator) {
  TiffTags exif_tags{.is_big_endian = tags.is_big_endian};
  if (const TiffTag* old = tags.find(TIFFTAG_EXIFIFD)) exif_tags.entries = old->children;
  exif_tags.set_numbers(EXIFTAG_GAMMA, TagType::rational, {numerator, denominator});
  tags.erase(TIFFTAG_EXIFIFD);
  tags.entries.push_back({TIFFTAG_EXIFIFD, TagType::u32, {}, std::move(exif_tags.entries)});
}

void Metadata::read_exif(std::string_view exif) {
  const auto header = TiffHeader::parse(exif);
  if (!header) return;
  tags =
      read_directory(StoredBytes({"Exif"}, std::string(exif)), *header, header->first_directory_offset).tags;
  // Some programs copy a TIFF's tags into Exif, but these describe no PNG or JPEG.
  for (const std::uint16_t id : {TIFFTAG_SUBFILETYPE, TIFFTAG_COLORMAP}) tags.erase(id);
  remove_stale_tags();
}

std::string Metadata::exif() const {
  TiffTags kept{.is_big_endian = tags.is_big_endian};
  std::ranges::copy_if(tags.entries, std::back_inserter(kept.entries), belongs_in_exif);
  if (kept.entries.empty() || (kept.entries.size() == 1 && kept.number(TIFFTAG_ORIENTATION) == 1)) return {};
  for (const std::uint16_t id : {TIFFTAG_XRESOLUTION, TIFFTAG_YRESOLUTION, TIFFTAG_RESOLUTIONUNIT}) {
    if (tags.has(id)) kept.entries.push_back(*tags.find(id));
  }
  // A longer description has a place of its own in both formats, and might not fit in a JPEG's block.
  if (!description().empty() && description().size() <= 4096)
    kept.set_text(TIFFTAG_IMAGEDESCRIPTION, description());
  return TiffHeader{tags.is_big_endian, false, 8}.format() + format_directory(kept, false, 8, 0);
}

void Metadata::remove_stale_tags() {
  std::erase_if(tags.entries, [&](const TiffTag& tag) {
    const auto range = std::ranges::find_if(uncopied_tags, [&](const UncopiedTags& known) {
      return tag.id >= known.first_id && tag.id <= known.last_id;
    });
    if (range != uncopied_tags.end() && !range->name.empty()) uncopied.emplace_back(range->name);
    return range != uncopied_tags.end();
  });
  for (TiffTag& tag : tags.entries) {
    // A camera maker's note holds offsets and previews.
    std::erase_if(tag.children, [](const TiffTag& child) { return child.id == EXIFTAG_MAKERNOTE; });
    if (tag.id == TIFFTAG_PHOTOSHOP) tag = {tag.id, TagType::byte, without_thumbnails(tag.bytes)};
    if (tag.id == tag_id::gdal_metadata) tag = {tag.id, TagType::text, without_statistics(tag.bytes)};
  }
  std::erase_if(tags.entries, [](const TiffTag& tag) { return tag.bytes.empty() && tag.children.empty(); });
}

}  // namespace clfit::io
