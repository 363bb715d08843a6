// The frames of a JPEG file: those in an MPO index, or images that simply follow one another.
#include <fmt/format.h>
#include <tiff.h>

#include <algorithm>
#include <optional>

#include "base/bytes.hpp"
#include "io/image/jpeg/codec.hpp"

namespace clfit::io {
namespace {

constexpr std::string_view jpeg_start = "\xff\xd8\xff";

struct JpegOutline {
  /// Where the contents of the MPO index are, after their prefix.
  std::optional<Interval> index;
  /// The offset after the end mark, or the file's size if there is none.
  std::uint64_t end = 0;
};

/// Steps over the segments and the coded data of the image that starts at `offset`.
JpegOutline outline_of(StoredBytes& file, std::uint64_t offset) {
  JpegOutline outline{.end = file.size_bytes()};
  while (offset + 1 < file.size_bytes()) {
    const std::string_view bytes = file.view(offset, 8_KiB);
    // In coded data, 0xff is followed by a zero or by a restart marker, which has no length.
    const auto starts_segment = [](unsigned char first, unsigned char second) {
      return first == 0xff && second >= 0xc0 && second != 0xff && (second < JPEG_RST0 || second >= JPEG_EOI);
    };
    std::size_t at = bytes.find('\xff');
    while (at < bytes.size() - 1 && !starts_segment(bytes[at], bytes[at + 1]))
      at = bytes.find('\xff', at + 1);
    if (bytes.size() < 2 || at >= bytes.size() - 1) {
      offset += std::max<std::size_t>(bytes.size(), 2) - 1;
      continue;
    }
    const auto marker = static_cast<unsigned char>(bytes[at + 1]);
    offset += at + 2;
    if (marker == JPEG_EOI) {
      outline.end = offset;
      break;
    }
    const std::string start = file.copy(offset, 2 + mpo_segment.prefix.size());
    const std::uint64_t end = offset + number_in(start.substr(0, 2));
    if (marker == mpo_segment.marker && start.ends_with(mpo_segment.prefix) && end > offset + start.size())
      outline.index = {offset + start.size(), end};
    offset = end;
  }
  return outline;
}

class JpegReader : public ImageReader {
 public:
  explicit JpegReader(StoredFile file) : ImageReader(FileFormat::jpeg, std::move(file)) {
    add_frame({});
    JpegOutline outline = outline_of(*file_, 0);
    if (outline.index) add_indexed_frames(*outline.index);
    if (frames_.size() > 1)
      outline = outline_of(*file_, std::ranges::max(frames_, {}, &Frame::offset).offset);
    for (; starts_image(outline.end); outline = outline_of(*file_, outline.end)) add_frame({outline.end});
    // Up to 64 KiB after the last image is taken as padding or a maker's note, and gets no warning.
    if (const std::uint64_t rest_bytes = file_->size_bytes() - outline.end; rest_bytes > 64_KiB)
      warn_of_uncopied(
          fmt::format("the {} after its last image, perhaps a video,", format_bytes(rest_bytes)));
  }

 private:
  struct Frame {
    std::uint64_t offset = 0;
    std::optional<std::uint32_t> mpo_type;
  };

  [[nodiscard]] bool starts_image(std::uint64_t offset) const {
    return file_->copy(offset, jpeg_start.size()) == jpeg_start;
  }

  void add_frame(const Frame& frame) {
    Metadata metadata;
    add_page(decode_jpeg(*file_, frame.offset, &metadata)->info());
    for (const std::string& name : metadata.uncopied) warn_of_uncopied(name);
    frames_.push_back(frame);
  }

  void add_indexed_frames(const Interval& index) {
    const StoredBytes contents(file_->place(), file_->copy(index.begin, index.size()));
    const auto header = TiffHeader::parse(contents.copy(0, 16));
    if (!header) return;
    const TiffTags tags = read_directory(contents, *header, header->first_directory_offset).tags;
    // The entries are stored as bytes, but consist of 32-bit numbers: a type, a size, an offset and links.
    const std::string_view entries = tags.bytes(mpo_entries_tag);
    TiffTags as_words{.is_big_endian = tags.is_big_endian};
    as_words.set_bytes(mpo_entries_tag, TagType::u32,
                       std::string(entries.substr(0, round_down(entries.size(), mpo_entry_bytes))));
    const std::vector<std::uint64_t> words = as_words.numbers(mpo_entries_tag);
    for (std::size_t entry = 0; entry < words.size(); entry += 4) {
      // The two highest bits announce links, which are not kept.
      const Frame frame{index.begin + words[entry + 2], words[entry] & 0x3fffffffU};
      const bool is_thumbnail = (*frame.mpo_type >> 16U & 0xffU) == 1;
      if (entry == 0) {
        frames_.front().mpo_type = frame.mpo_type;
      } else if (starts_image(frame.offset)) {
        add_frame(frame);
        if (is_thumbnail || is_gain_map(frames_.size() - 1))
          pages_.back().reduction = reduction_of(pages_.back(), pages_.front());
      } else if (!is_thumbnail) {
        // Editors often save only the first image, and leave the index as it was.
        warn_of_uncopied("a frame that its index lists is not there, and so");
      }
    }
  }

  /// Phones add a small image that says how to brighten the first on an HDR display.
  [[nodiscard]] bool is_gain_map(std::size_t frame) const {
    const Metadata metadata = read_metadata(frame);
    const std::string_view xmp = metadata.tags.bytes(TIFFTAG_XMLPACKET);
    const auto is_iso_gain_map = [](const Segment& segment) {
      return segment.contents.starts_with("urn:iso:std:iso:ts:21496");
    };
    return xmp.find("hdr-gain-map") != std::string_view::npos ||
           xmp.find("HDRGainMap") != std::string_view::npos ||
           std::ranges::any_of(metadata.segments, is_iso_gain_map);
  }

  std::unique_ptr<PageDecoder> open_page(std::size_t stored_page) override {
    return decode_jpeg(*file_, frames_[stored_page].offset);
  }

  [[nodiscard]] Metadata read_metadata(std::size_t stored_page) const override {
    const Frame& frame = frames_[stored_page];
    Metadata metadata;
    decode_jpeg(*file_, frame.offset, &metadata);
    if (frame.mpo_type)
      metadata.segments.push_back({std::string(mpo_type_name), number_bytes(*frame.mpo_type, 4)});
    return metadata;
  }

  std::vector<Frame> frames_;
};

}  // namespace

std::unique_ptr<ImageReader> read_jpeg(StoredFile file) {
  return std::make_unique<JpegReader>(std::move(file));
}

}  // namespace clfit::io
