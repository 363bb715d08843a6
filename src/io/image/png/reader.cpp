// The chunks of a PNG: its frames and its metadata.
#include <fmt/format.h>
#include <tiff.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <optional>
#include <utility>

#include "base/bytes.hpp"
#include "base/text_encoding.hpp"
#include "io/file/memory.hpp"
#include "io/image/png/codec.hpp"

namespace clfit::io {
namespace {

/// Where a chunk lies in its file.
struct PngChunkPlace {
  std::string type;
  std::uint64_t offset = 0;  ///< It points at the contents, after the size and type.
  std::uint64_t size_bytes = 0;
};

/// Refuses a chunk whose checksum is wrong.
std::string read_chunk(const StoredBytes& file, const PngChunkPlace& chunk) {
  std::string bytes = file.copy(chunk.offset - 4, chunk.size_bytes + 4);
  if (checksum_of(bytes) != number_in(file.copy(chunk.offset + chunk.size_bytes, 4)))
    refuse_damaged(file.place(), fmt::format("the checksum of its chunk {} is wrong", excerpt(chunk.type)));
  return bytes.erase(0, 4);
}

/// Lists the chunks before IEND, and so refuses a truncated file without decoding it.
std::vector<PngChunkPlace> list_chunks(StoredBytes& file) {
  if (file.view(0, 8) != png_signature) refuse_damaged(file.place(), "its PNG signature is garbled");
  std::vector<PngChunkPlace> chunks;
  for (std::uint64_t offset = 8;; offset += 12 + chunks.back().size_bytes) {
    const std::string start(file.view(offset, 8));
    const std::uint64_t size_bytes = number_in(std::string_view(start).substr(0, 4));
    if (offset + 12 + size_bytes > file.size_bytes()) file.refuse_cut_off("before its last chunk");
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

constexpr std::size_t most_text_bytes = 16_MiB;

/// The text of a tEXt, zTXt or iTXt chunk, from after its keyword on, as UTF-8. Unpacking stops just past
/// most_text_bytes, so a result that is longer than that may be incomplete.
std::string text_in(const Place& place, std::string_view type, std::string_view rest) {
  const auto skip = [&](std::size_t count) { rest.remove_prefix(std::min(count, rest.size())); };
  const bool is_packed = type == "zTXt" || (type == "iTXt" && rest.starts_with('\1'));
  skip(type == "zTXt" ? 1 : type == "iTXt" ? 2 : 0);
  // A language and a translated keyword come first.
  for (int field = 0; field < 2 && type == "iTXt"; ++field) skip(rest.find('\0') + 1);
  std::string text(rest);
  if (is_packed) {
    Inflater inflater(place, Inflater::Wrapper::zlib, [&] { return std::exchange(rest, {}); });
    text.resize(std::min<std::size_t>(1032 * rest.size(), most_text_bytes + 1));
    try {
      text.resize(inflater.read(text));
    } catch (const Error&) {
      // Other readers pass over a text that cannot be unpacked, and show the picture.
      return {};
    }
  }
  return type == "iTXt" ? text : decode_text(text, "ISO-8859-1");
}

/// Adds the chunk's information to the metadata as a TIFF tag, if TIFF has one for it. Returns false for a
/// text that is too long.
bool add_as_tag(const Place& place, const Segment& chunk, Metadata& metadata) {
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
  if (chunk.name != "tEXt" && chunk.name != "zTXt" && chunk.name != "iTXt") return true;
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
    if (text.size() > most_text_bytes) return false;
    if (text.empty()) continue;
    if (id == TIFFTAG_XMLPACKET) {
      metadata.tags.set_bytes(id, TagType::byte, text);
    } else {
      metadata.tags.set_text(id, text);
    }
  }
  return true;
}

// These are the offsets of the fields of an fcTL chunk, its size, and two values of its disposal field.
constexpr std::size_t size_field = 4;
constexpr std::size_t corner_field = 12;
constexpr std::size_t delay_field = 20;
constexpr std::size_t disposal_field = 24;
constexpr std::size_t blend_field = 25;
constexpr std::size_t control_bytes = 26;
enum : char { stays = 0, is_cleared = 1 };

/// Draws pixels with straight alpha over others.
template <class Sample>
void draw_over(const std::byte* from, std::size_t pixel_count, std::size_t channels, std::byte* to) {
  constexpr double opaque = std::numeric_limits<Sample>::max();
  const auto* above = reinterpret_cast<const Sample*>(from);
  auto* below = reinterpret_cast<Sample*>(to);
  const std::size_t alpha = channels - 1;
  for (std::size_t pixel = 0; pixel < pixel_count; ++pixel, above += channels, below += channels) {
    if (above[alpha] == 0) continue;
    const double above_weight = above[alpha];
    const double below_weight = below[alpha] * (1 - above_weight / opaque);
    for (std::size_t channel = 0; channel < alpha; ++channel)
      below[channel] = std::lround((above[channel] * above_weight + below[channel] * below_weight) /
                                   (above_weight + below_weight));
    below[alpha] = std::lround(above_weight + below_weight);
  }
}

/// The frames of an animated PNG, which libpng does not read. A frame is stored as a part of the picture, to
/// be drawn over what earlier frames have left. Each is given here as the whole picture that a viewer shows,
/// since a blur reaches beyond the part.
class PngAnimation {
 public:
  /// `page` describes the image of the IDAT chunks, which is the first frame.
  PngAnimation(const StoredBytes& file, const std::vector<PngChunkPlace>& chunks, const PageInfo& page)
      : file_(file), page_(page) {
    std::uint64_t declared_count = 0;
    for (const PngChunkPlace& chunk : chunks) {
      if (chunk.type == "IHDR") header_ = read_chunk(file, chunk);
      if (chunk.type == "acTL") declared_count = number_in(read_chunk(file, chunk).substr(0, 4));
      if (chunk.type == "PLTE" || chunk.type == "tRNS")
        palette_chunks_ += png_chunk(chunk.type, read_chunk(file, chunk));
      if (chunk.type == "fcTL") add_frame(read_chunk(file, chunk));
      if (chunk.type != "IDAT" && chunk.type != "fdAT") continue;
      if (frames_.empty()) frames_.push_back({.rows = {0, page.rows}, .columns = {0, page.columns}});
      frames_.back().data.push_back(chunk);
    }
    const std::size_t count = frames_.size() - (frames_.front().control.empty() ? 1 : 0);
    if (count < declared_count)
      refuse_damaged(file.place(), fmt::format("it declares {} frames, but has {}", declared_count, count));
  }

  [[nodiscard]] std::size_t frame_count() const { return frames_.size(); }

  /// Returns the four bytes that say how long the frame shows, or nothing for a first image that is not part
  /// of the animation.
  [[nodiscard]] std::string delay_of(std::size_t frame) const {
    const std::string& control = frames_[frame].control;
    return control.empty() ? "" : control.substr(delay_field, 4);
  }

  /// Returns the picture's rows, which are valid until the next call. It is fastest in frame order.
  const std::byte* draw(std::size_t frame) {
    if (drawn_count_ == 0 || frame + 1 < drawn_count_) {
      require_memory(file_.place(), "a frame", page_.size_bytes());
      canvas_ = Pages(page_.size_bytes());
      restored_.clear();
      drawn_count_ = 0;
    }
    while (drawn_count_ <= frame) draw_next();
    return canvas_.as<std::byte>();
  }

 private:
  struct Frame {
    std::string control;  ///< The contents of its fcTL chunk.
    std::vector<PngChunkPlace> data;
    Interval rows;
    Interval columns;
  };

  void add_frame(const std::string& control) {
    const auto extent = [&](std::size_t axis) {
      const std::uint64_t begin = number_in(control.substr(corner_field + 4 * axis, 4));
      return Interval{begin, begin + number_in(control.substr(size_field + 4 * axis, 4))};
    };
    if (control.size() != control_bytes || extent(0).end > page_.columns || extent(1).end > page_.rows)
      refuse_damaged(file_.place(),
                     fmt::format("its frame {} does not lie within the picture", frames_.size() + 1));
    frames_.push_back({control, {}, extent(1), extent(0)});
  }

  /// Returns the frame's part of the picture as a PNG file of its own, which libpng can decode.
  [[nodiscard]] std::string as_png(const Frame& frame) const {
    const std::string header =
        number_bytes(frame.columns.size(), 4) + number_bytes(frame.rows.size(), 4) + header_.substr(8);
    std::string png = std::string(png_signature) + png_chunk("IHDR", header) + palette_chunks_;
    // An fdAT chunk is an IDAT chunk that starts with a sequence number.
    for (const PngChunkPlace& chunk : frame.data)
      png += png_chunk("IDAT", read_chunk(file_, chunk).erase(0, chunk.type == "fdAT" ? 4 : 0));
    return png + png_chunk("IEND", "");
  }

  void draw_next() {
    const std::size_t pixel_bytes = page_.channels * scalar_bytes(page_.kind);
    const auto part_row = [&](const Frame& frame, std::size_t row) {
      return canvas_.as<std::byte>() + (frame.rows.begin + row) * page_.row_bytes() +
             frame.columns.begin * pixel_bytes;
    };
    if (!restored_.empty()) {
      const Frame& last = frames_[drawn_count_ - 1];
      const std::size_t last_row_bytes = last.columns.size() * pixel_bytes;
      for (std::size_t row = 0; row < last.rows.size(); ++row)
        std::memcpy(part_row(last, row), &restored_[row * last_row_bytes], last_row_bytes);
    }

    const Frame& frame = frames_[drawn_count_];
    const std::size_t row_bytes = frame.columns.size() * pixel_bytes;
    const char disposal = frame.control.empty() ? char{is_cleared} : frame.control[disposal_field];
    const bool blends =
        page_.alpha != Alpha::none && !frame.control.empty() && frame.control[blend_field] != 0;
    const StoredBytes png(file_.place(), as_png(frame));
    const auto decoder = decode_png(png, png.size_bytes());
    restored_.assign(disposal == stays ? 0 : frame.rows.size() * row_bytes, std::byte{});
    std::vector<std::byte> decoded(row_bytes);
    const auto blend = page_.kind == TypeKind::u8 ? draw_over<std::uint8_t> : draw_over<std::uint16_t>;
    for (std::size_t row = 0; row < frame.rows.size(); ++row) {
      std::byte* const to = part_row(frame, row);
      if (disposal != stays && disposal != is_cleared)
        std::memcpy(&restored_[row * row_bytes], to, row_bytes);
      decoder->decode({row, row + 1}, blends ? decoded.data() : to);
      if (blends) blend(decoded.data(), frame.columns.size(), page_.channels, to);
    }
    ++drawn_count_;
  }

  const StoredBytes& file_;
  PageInfo page_;
  std::string header_;
  std::string palette_chunks_;
  std::vector<Frame> frames_;
  std::size_t drawn_count_ = 0;
  Pages canvas_;
  /// The pixels that replace the last frame's part before the next is drawn. It is empty if that part stays.
  std::vector<std::byte> restored_;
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
    for (const Segment& chunk : metadata_.segments) {
      if (!add_as_tag(file_->place(), chunk, metadata_))
        warn_of_uncopied("a text of more than " + format_bytes(most_text_bytes));
    }
    if (!profile.empty()) metadata_.tags.set_bytes(TIFFTAG_ICCPROFILE, TagType::undefined, profile);
  }

 private:
  PageDecoder open_page(std::size_t stored_page) override {
    if (!animation_) return std::bind_front(&SequentialDecoder::decode, decode_png(*file_, packed_bytes_));
    const std::byte* const picture = animation_->draw(stored_page);
    return [picture, row_bytes = pages_.front().row_bytes()](const Interval& rows, std::byte* to) {
      std::memcpy(to, picture + rows.begin * row_bytes, rows.size() * row_bytes);
    };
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
