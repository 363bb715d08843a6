// The chunks of a PNG: its frames and its metadata.
#include <fmt/format.h>
#include <tiff.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/bytes.hpp"
#include "base/text_encoding.hpp"
#include "io/image/png/animation.hpp"
#include "io/image/png/codec.hpp"

namespace clfit::io {
namespace {

/// Lists the chunks before IEND, and so refuses a truncated file without decoding it.
std::vector<PngChunkPlace> list_chunks(StoredBytes& file) {
  if (file.view(0, 8) != png_signature) refuse_damaged(file.place(), "its PNG signature is garbled");
  std::vector<PngChunkPlace> chunks;
  for (std::uint64_t offset = 8;; offset += 12 + chunks.back().size_bytes) {
    const std::string start(file.view(offset, 8));
    const std::uint64_t size_bytes = number_in(std::string_view(start).substr(0, 4));
    if (offset + 12 + size_bytes > file.size_bytes())
      refuse_truncated(file.place(),
                       fmt::format("it ends after {} bytes, before its last chunk", file.size_bytes()));
    if (start.ends_with("IEND")) return chunks;
    chunks.push_back({start.substr(4), offset + 8, size_bytes});
  }
}

/// Whether the chunk may be copied unchanged into a PNG of the same size that has other pixels.
bool stays_true(std::string_view type, bool keeps_colour_type) {
  constexpr std::array<std::string_view, 9> unsafe_but_true{"gAMA", "cHRM", "sRGB", "cICP", "mDCV",
                                                            "cLLI", "sCAL", "sTER", "pCAL"};
  const auto is_lower_case = [&](std::size_t letter) { return type[letter] >= 'a' && type[letter] <= 'z'; };
  if (type == "sBIT" || type == "bKGD") return keeps_colour_type;
  // A name that starts and ends in lower case says that the chunk is optional, and safe to copy.
  return (is_lower_case(0) && is_lower_case(3) && type != "eXIf") ||
         std::ranges::count(unsafe_but_true, type) > 0;
}

/// The text of a tEXt, zTXt or iTXt chunk, from after its keyword on, as UTF-8.
std::string text_in(const Place& place, std::string_view type, std::string_view rest) {
  const auto skip = [&](std::size_t count) { rest.remove_prefix(std::min(count, rest.size())); };
  const bool is_packed = type == "zTXt" || (type == "iTXt" && rest.starts_with('\1'));
  skip(type == "zTXt" ? 1 : type == "iTXt" ? 2 : 0);
  // A language and a translated keyword come first.
  for (int field = 0; field < 2 && type == "iTXt"; ++field) skip(rest.find('\0') + 1);
  std::string text(rest);
  if (is_packed) {
    Inflater inflater(place, Inflater::Wrapper::zlib, [&] { return std::exchange(rest, {}); });
    text.resize(std::min<std::size_t>(1032 * rest.size(), 16_MiB));
    try {
      text.resize(inflater.read(text));
    } catch (const Error&) {
      // Other readers pass over a text that cannot be unpacked, and show the picture.
      return {};
    }
  }
  return type == "iTXt" ? text : decode_text(text, "ISO-8859-1");
}

/// Adds the chunk's information to the metadata as a TIFF tag, if TIFF has one for it.
void add_as_tag(const Place& place, const Segment& chunk, Metadata& metadata) {
  const std::string_view contents = chunk.contents;
  if (chunk.name == "pHYs" && contents.size() == 9) {
    const bool has_unit = contents[8] == PNG_RESOLUTION_METER;
    const double divisor = has_unit ? inches_per_metre : 1;
    const auto density_at = [&](std::size_t offset) {
      return static_cast<double>(number_in(contents.substr(offset, 4))) / divisor;
    };
    metadata.set_resolution({{density_at(0), density_at(4)}, has_unit});
  }
  if (chunk.name == "gAMA" && contents.size() == 4 && number_in(contents) != 0)
    metadata.set_gamma(png_fraction_denominator, number_in(contents));
  if (chunk.name == "cHRM" && contents.size() == 32) {
    std::vector<std::uint64_t> rationals;
    for (std::size_t offset = 0; offset < contents.size(); offset += 4)
      rationals.insert(rationals.end(), {number_in(contents.substr(offset, 4)), png_fraction_denominator});
    metadata.tags.set_numbers(TIFFTAG_WHITEPOINT, TagType::rational,
                              {rationals.begin(), rationals.begin() + 4});
    metadata.tags.set_numbers(TIFFTAG_PRIMARYCHROMATICITIES, TagType::rational,
                              {rationals.begin() + 4, rationals.end()});
  }
  if (chunk.name != "tEXt" && chunk.name != "zTXt" && chunk.name != "iTXt") return;
  constexpr std::array<std::pair<std::string_view, std::uint16_t>, 7> tags_by_keyword{
      {{"Description", TIFFTAG_IMAGEDESCRIPTION},
       {"Comment", TIFFTAG_IMAGEDESCRIPTION},
       {"Title", TIFFTAG_DOCUMENTNAME},
       {"Author", TIFFTAG_ARTIST},
       {"Copyright", TIFFTAG_COPYRIGHT},
       {"Software", TIFFTAG_SOFTWARE},
       {png_xmp_keyword, TIFFTAG_XMLPACKET}}};
  for (const auto& [keyword, id] : tags_by_keyword) {
    if (!contents.starts_with(std::string(keyword) + '\0') || metadata.tags.has(id)) continue;
    const std::string text = text_in(place, chunk.name, contents.substr(keyword.size() + 1));
    if (text.empty()) continue;
    if (id == TIFFTAG_XMLPACKET) {
      metadata.tags.set_bytes(id, TagType::byte, text);
    } else {
      metadata.tags.set_text(id, text);
    }
  }
}

class PngFrameDecoder : public PageDecoder {
 public:
  PngFrameDecoder(const std::byte* picture, std::size_t row_bytes)
      : picture_(picture), row_bytes_(row_bytes) {}

  void decode(const Interval& rows, std::byte* to) override {
    std::memcpy(to, picture_ + rows.begin * row_bytes_, rows.size() * row_bytes_);
  }

 private:
  const std::byte* picture_;
  std::size_t row_bytes_;
};

class PngReader : public ImageReader {
 public:
  explicit PngReader(StoredFile file) : ImageReader(FileFormat::png, std::move(file)) {
    const std::vector<PngChunkPlace> chunks = list_chunks(*file_);
    const auto has = [&](std::string_view type) {
      return std::ranges::count(chunks, type, &PngChunkPlace::type) > 0;
    };
    for (const PngChunkPlace& chunk : chunks) packed_bytes_ += chunk.type == "IDAT" ? chunk.size_bytes : 0;
    std::string profile;
    const PageInfo page = decode_png(*file_, packed_bytes_, &profile)->info();
    if (has("iCCP") && profile.empty())
      warn_of_uncopied("its colour profile is malformed or is for other colours, and so");
    if (has("acTL")) animation_.emplace(*file_, chunks, page);
    for (std::size_t frame = 0; frame < (animation_ ? animation_->frame_count() : 1); ++frame) add_page(page);

    const std::string header = read_chunk(*file_, chunks.front());
    const bool keeps_colour_type =
        header.size() > 9 && header[8] >= 8 && header[9] != PNG_COLOR_TYPE_PALETTE && !has("tRNS");
    for (const PngChunkPlace& chunk : chunks) {
      if (chunk.type == "eXIf") {
        // Some programs copy the block from a JPEG with its prefix.
        std::string exif = read_chunk(*file_, chunk);
        metadata_.read_exif(exif.erase(0, exif.starts_with("Exif") ? 6 : 0));
      }
      // A file should not have both a profile and the sRGB mark.
      const bool is_kept =
          stays_true(chunk.type, keeps_colour_type) && (chunk.type != "sRGB" || profile.empty());
      if (is_kept || chunk.type == "acTL")
        metadata_.segments.push_back({chunk.type, read_chunk(*file_, chunk)});
    }
    if (std::string exif = metadata_.exif(); !exif.empty())
      metadata_.segments.push_back({"eXIf", std::move(exif)});
    for (const Segment& chunk : metadata_.segments) add_as_tag(file_->place(), chunk, metadata_);
    if (!profile.empty()) metadata_.tags.set_bytes(TIFFTAG_ICCPROFILE, TagType::undefined, profile);
  }

 private:
  std::unique_ptr<PageDecoder> open_page(std::size_t stored_page) override {
    if (!animation_) return decode_png(*file_, packed_bytes_);
    return std::make_unique<PngFrameDecoder>(animation_->draw(stored_page), pages_.front().row_bytes());
  }

  /// A frame's delay is given as a segment with the name fcTL.
  [[nodiscard]] Metadata read_metadata(std::size_t stored_page) const override {
    Metadata metadata = stored_page == 0 ? metadata_ : Metadata{metadata_.tags};
    if (animation_ && !animation_->delay_of(stored_page).empty())
      metadata.segments.push_back({"fcTL", animation_->delay_of(stored_page)});
    return metadata;
  }

  std::uint64_t packed_bytes_ = 0;
  Metadata metadata_;
  std::optional<PngAnimation> animation_;
};

}  // namespace

std::unique_ptr<ImageReader> read_png(StoredFile file) {
  return std::make_unique<PngReader>(std::move(file));
}

}  // namespace clfit::io
