// What ImageJ, OME, tifffile, MetaMorph and GDAL say about a TIFF's pages in their tags.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "io/file/error.hpp"
#include "io/image/tiff/tags.hpp"

namespace clfit::io {

/// Whether a file's first directory shows that it comes from a microscope or its software, or gives its
/// samples a scale or a unit.
bool describes_measurements(const TiffTags& tags);

bool has_tifffile_description(const TiffTags& tags);

/// GDAL's no-data value. Refuses one that is no number.
std::optional<long double> no_data_in(const Place& place, const TiffTags& tags);
/// GDAL's NODATA_VALUES: the sample of each channel in a pixel that has no data. Empty if there is none.
std::vector<long double> no_data_pixel_in(const Place& place, const TiffTags& tags);

/// Whether GDAL's metadata gives a channel another role than alpha, which then overrides the TIFF's own tag.
bool is_named_other_than_alpha(const TiffTags& tags, std::size_t channel);

/// Each is the count of pages that a directory may stand for, whose pixels then follow one another; else 1.
/// ImageJ's counts all the pages of the file, whether they have directories or not.
std::uint64_t imagej_page_count(const TiffTags& tags);
std::uint64_t tifffile_page_count(const TiffTags& tags, std::uint64_t page_samples);
std::uint64_t metamorph_page_count(const TiffTags& tags);

/// Makes tifffile's description true of a page whose palette has become that many channels.
void describe_added_channels(TiffTags& tags, std::size_t channels);
/// Makes OME's description true of pages whose single bits have become bytes.
void describe_widened_bits(TiffTags& tags);

}  // namespace clfit::io
