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

/// Returns nothing unless tifffile wrote the description. If tifffile gave a whole stack this one directory,
/// it returns the samples of all those pages together, and otherwise zero.
std::optional<std::uint64_t> tifffile_stack_samples(const TiffTags& tags);

/// GDAL's no-data value. Refuses one that is no number.
std::optional<long double> no_data_in(const Place& place, const TiffTags& tags);
/// GDAL's NODATA_VALUES: the sample of each channel in a pixel that has no data. Empty if there is none.
std::vector<long double> no_data_pixel_in(const Place& place, const TiffTags& tags);

/// Whether GDAL's metadata gives a channel another role than alpha, which then overrides the TIFF's own tag.
bool is_named_other_than_alpha(const TiffTags& tags, std::size_t channel);

/// Each returns how many pages the directory may stand for, which is at least 1. The pixels of those pages
/// follow one another. ImageJ counts all the pages of the file, whether they have directories or not.
std::uint64_t imagej_page_count(const TiffTags& tags);
std::uint64_t metamorph_page_count(const TiffTags& tags);

/// Updates tifffile's description for a page whose palette has been expanded into that many channels.
void describe_added_channels(TiffTags& tags, std::size_t channels);
/// Updates OME's description for pages whose single bits have been widened to bytes.
void describe_widened_bits(TiffTags& tags);

}  // namespace clfit::io
