// What ImageJ, OME, tifffile, MetaMorph and GDAL say about a TIFF's pages in their tags.
#pragma once

#include <fmt/format.h>
#include <tiff.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <optional>
#include <sstream>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "io/image/metadata.hpp"

namespace clfit::io {

/// Returns the JSON that tifffile writes as the first or second description, or null for any other tag.
inline nlohmann::ordered_json tifffile_description(const TiffTag& tag) {
  if (tag.id != TIFFTAG_IMAGEDESCRIPTION || !tag.bytes.starts_with('{')) return nullptr;
  constexpr int deepest = 32;
  const auto is_shallow = [](int depth, nlohmann::ordered_json::parse_event_t, nlohmann::ordered_json&) {
    return depth <= deepest;
  };
  auto description =
      nlohmann::ordered_json::parse(tag.bytes.substr(0, tag.bytes.find('\0')), is_shallow, false);
  if (!description.is_object() || !description.contains("shape") || !description["shape"].is_array())
    return nullptr;
  return description;
}

/// Returns the text of the first item in GDAL's metadata whose attributes end like this, or nothing.
inline std::string_view gdal_item(const TiffTags& tags, std::string_view last_attributes) {
  const std::string_view xml = tags.text(tag_id::gdal_metadata);
  const std::size_t found = xml.find(fmt::format(" {}>", last_attributes));
  if (found == std::string_view::npos) return {};
  const std::string_view rest = xml.substr(xml.find('>', found) + 1);
  return trimmed(rest.substr(0, rest.find('<')));
}

inline long double parse_no_data(const Place& place, std::string_view stored) {
  std::string text = lower_case(stored);
  // GDAL has written the decimal comma of its locale, and Windows's spelling of a NaN.
  std::ranges::replace(text, ',', '.');
  if (text.find("#qnan") != std::string::npos || text.find("#ind") != std::string::npos) text = "nan";
  if (text.starts_with('+')) text.erase(0, 1);
  if (const auto value = parsed_number<long double>(text)) return *value;
  refuse_at(place, FindingId::damaged_file,
            fmt::format("its no-data value is {}, which is no number", excerpt(stored)),
            "set it anew or remove it, as with gdal_edit -a_nodata or -unsetnodata.");
}

/// Whether a file's first directory shows that it comes from a microscope or its software, or gives its
/// samples a scale or a unit.
inline bool describes_measurements(const TiffTags& tags) {
  const auto is_calibrated_by = [&](std::string_view role, std::string_view neutral) {
    const std::string_view value = gdal_item(tags, fmt::format("role=\"{}\"", role));
    return !value.empty() && value != neutral;
  };
  if (is_calibrated_by("scale", "1") || is_calibrated_by("offset", "0") || is_calibrated_by("unittype", ""))
    return true;
  const std::string_view description = tags.text(TIFFTAG_IMAGEDESCRIPTION);
  // The last two are ImageJ's and Micro-Manager's own tags.
  return description.starts_with("ImageJ=") || description.find("<OME") != std::string_view::npos ||
         description.starts_with("<MetaData>") || tags.has(tag_id::zeiss_lsm) ||
         tags.has(tag_id::metamorph_planes) || tags.has(50839) || tags.has(51123);
}

/// Returns GDAL's no-data value. It refuses one that is no number.
inline std::optional<long double> no_data_in(const Place& place, const TiffTags& tags) {
  const std::string_view text = trimmed(tags.text(tag_id::gdal_no_data));
  return text.empty() ? std::nullopt : std::optional(parse_no_data(place, text));
}

/// Returns GDAL's NODATA_VALUES, if any: the sample of each channel in a pixel that has no data.
inline std::vector<long double> no_data_pixel_in(const Place& place, const TiffTags& tags) {
  std::istringstream words{std::string(gdal_item(tags, "name=\"NODATA_VALUES\""))};
  std::vector<long double> pixel;
  for (std::string word; words >> word;) pixel.push_back(parse_no_data(place, word));
  return pixel;
}

/// Whether GDAL's metadata gives a channel another role than alpha, which then overrides the TIFF's own tag.
inline bool is_named_other_than_alpha(const TiffTags& tags, std::size_t channel) {
  const std::string_view role = gdal_item(tags, fmt::format("sample=\"{}\" role=\"colorinterp\"", channel));
  return !role.empty() && lower_case(role) != "alpha";
}

/// ImageJ counts all the pages of the file, whether they have directories or not. The result is at least 1.
inline std::uint64_t imagej_page_count(const TiffTags& tags) {
  constexpr std::string_view key = "\nimages=";
  const std::string_view description = tags.text(TIFFTAG_IMAGEDESCRIPTION);
  const std::size_t start = description.find(key);
  std::uint64_t count = 1;
  if (description.starts_with("ImageJ=") && start != std::string_view::npos)
    std::from_chars(description.data() + start + key.size(), description.data() + description.size(), count);
  return std::max<std::uint64_t>(count, 1);
}

/// Returns nothing unless tifffile wrote the description. If tifffile gave a whole stack this one directory,
/// it returns the samples of all those pages together, and otherwise zero.
inline std::optional<std::uint64_t> tifffile_stack_samples(const TiffTags& tags) {
  std::optional<std::uint64_t> samples;
  for (const TiffTag& tag : tags.entries) {
    auto description = tifffile_description(tag);
    if (description.is_null()) continue;
    samples = 0;
    if (description["truncated"] != true) continue;
    samples = 1;
    for (const auto& extent : description["shape"])
      samples = saturating_multiply(*samples, extent.is_number_unsigned() ? extent.get<std::uint64_t>() : 1);
    break;
  }
  return samples;
}

/// Returns how many pages the directory stands for, which is at least 1.
inline std::uint64_t metamorph_page_count(const TiffTags& tags) {
  // The tag is declared as one rational for each plane.
  return std::max<std::uint64_t>(tags.bytes(tag_id::metamorph_planes).size() / 8, 1);
}

/// Updates tifffile's description for a page whose palette has been expanded into that many channels.
inline void describe_added_channels(TiffTags& tags, std::size_t channels) {
  for (TiffTag& tag : tags.entries) {
    auto description = tifffile_description(tag);
    if (description.is_null()) continue;
    description["shape"].push_back(channels);
    if (description.contains("axes") && description["axes"].is_string())
      description["axes"] = description["axes"].get<std::string>() + "S";
    tag = {tag.id, TagType::text, description.dump(-1, ' ', true) + '\0'};
  }
}

/// Updates OME's description for pages whose single bits have been widened to bytes.
inline void describe_widened_bits(TiffTags& tags) {
  constexpr std::string_view bit_type = " Type=\"bit\"";
  std::string description(tags.text(TIFFTAG_IMAGEDESCRIPTION));
  if (description.find("<OME") == std::string::npos) return;
  for (std::size_t at = 0; (at = description.find(bit_type, at)) != std::string::npos;)
    description.replace(at, bit_type.size(), " Type=\"uint8\"");
  tags.set_text(TIFFTAG_IMAGEDESCRIPTION, description);
}

}  // namespace clfit::io
