// Reads JPEG. A file's frames are those in its MPO index, or images that simply follow one another.
#include <fmt/format.h>
#include <tiff.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "base/bytes.hpp"
#include "io/file/memory.hpp"
#include "io/image/jpeg/codec.hpp"

namespace clfit::io {
namespace {

/// A segment is not copied if it describes the coding, if the writer makes its own, or if it holds a preview.
bool is_rewritten_or_stale(int marker, std::string_view contents) {
  return marker == JPEG_APP0 + 14 || contents.starts_with("ICC_PROFILE") ||
         contents.starts_with(mpo_segment.prefix) || contents.starts_with("FPXR");
}

/// A camera maker's large segments hold a raw image, a depth map or a preview, none of which would be
/// blurred.
void remove_bulky_segments(Metadata& metadata) {
  std::map<std::string, std::size_t> bytes_by_marker;
  for (const Segment& segment : metadata.segments) bytes_by_marker[segment.name] += segment.contents.size();
  for (const auto& [name, size_bytes] : bytes_by_marker) {
    const int marker = static_cast<unsigned char>(name[0]);
    if (marker == JPEG_COM || size_bytes <= 16_KiB) continue;
    metadata.uncopied.push_back(
        fmt::format("the {} in its APP{} segments", format_bytes(size_bytes), marker - JPEG_APP0));
    std::erase_if(metadata.segments,
                  [&bulky = name](const Segment& segment) { return segment.name == bulky; });
  }
}

class JpegDecoder : public SequentialDecoder, public JpegOwner<JpegDecoder, jpeg_decompress_struct> {
 public:
  JpegDecoder(const StoredBytes& file, std::uint64_t start_offset_bytes, bool saves_segments = true)
      : file_(file), start_offset_bytes_(start_offset_bytes) {
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    source_.init_source = source_.term_source = [](j_decompress_ptr) {};
    source_.fill_input_buffer = on_read;
    source_.skip_input_data = on_skip;
    source_.resync_to_restart = jpeg_resync_to_restart;
    trap_.around([&] {
      jpeg_create_decompress(&codec_);
      codec_.src = &source_;
      if (!saves_segments) return;
      jpeg_save_markers(&codec_, JPEG_COM, 0xffff);
      for (int marker = JPEG_APP0 + 1; marker <= JPEG_APP0 + 15; ++marker)
        jpeg_save_markers(&codec_, marker, 0xffff);
    });
    JpegDecoder::restart();
    describe();
  }

  /// It needs `saves_segments`, and must be called before the first row is decoded.
  Metadata read_metadata() {
    Metadata metadata;
    std::string_view exif;
    std::string_view xmp;
    std::string_view comment;
    std::string resources;
    for (jpeg_saved_marker_ptr marker = codec_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view contents(reinterpret_cast<const char*>(marker->data), marker->data_length);
      const auto is = [&](const JpegSegmentKind& kind) {
        return marker->marker == kind.marker && contents.starts_with(kind.prefix);
      };
      if (is(exif_segment)) {
        if (exif.empty()) exif = contents.substr(exif_segment.prefix.size());
      } else if (is(xmp_segment) && xmp.empty()) {
        xmp = contents.substr(xmp_segment.prefix.size());
      } else if (is(photoshop_segment)) {
        resources += contents.substr(photoshop_segment.prefix.size());
      } else if (!is_rewritten_or_stale(marker->marker, contents)) {
        if (marker->marker == JPEG_COM && comment.empty()) comment = contents;
        metadata.segments.push_back(
            {std::string(1, static_cast<char>(marker->marker)), std::string(contents)});
      }
    }
    metadata.read_exif(exif);
    TiffTags& tags = metadata.tags;
    if (!xmp.empty()) tags.set_bytes(TIFFTAG_XMLPACKET, TagType::byte, std::string(xmp));
    if (!comment.empty() && metadata.description().empty()) tags.set_text(TIFFTAG_IMAGEDESCRIPTION, comment);
    tags.set_bytes(TIFFTAG_PHOTOSHOP, TagType::byte, resources);
    if (codec_.density_unit != aspect_only ||
        (!metadata.resolution() && codec_.X_density != codec_.Y_density)) {
      const double scale = codec_.density_unit == per_centimetre ? 2.54 : 1;
      metadata.set_resolution(
          {{codec_.X_density * scale, codec_.Y_density * scale}, codec_.density_unit != aspect_only});
    }
    JOCTET* profile = nullptr;
    unsigned profile_bytes = 0;
    trap_.around([&] { jpeg_read_icc_profile(&codec_, &profile, &profile_bytes); });
    if (profile_bytes > 0)
      tags.set_bytes(TIFFTAG_ICCPROFILE, TagType::undefined, {profile, profile + profile_bytes});
    std::free(profile);
    metadata.remove_stale_tags();
    remove_bulky_segments(metadata);
    return metadata;
  }

 private:
  static void on_error(j_common_ptr codec) {
    self_of(codec).trap_.inside([&] {
      const Place place = self_of(codec).file_.place();
      const std::string cause = fmt::format("libjpeg says \"{}\"", message_of(codec).data());
      const int code = codec->err->msg_code;
      if (code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
      if (code == JERR_BAD_PRECISION || code == JERR_SOF_UNSUPPORTED)
        refuse_at(place, FindingId::unsupported_format, cause,
                  "save it as an ordinary 8-bit JPEG, or as TIFF.");
      refuse_damaged(place, cause);
    });
  }

  /// Whether the bytes that libjpeg has just skipped before a marker are padding: one byte repeated, or text.
  /// Damage can also end the image early, but then what is left over is coded data, which looks random.
  [[nodiscard]] bool has_skipped_padding(std::uint64_t skipped_bytes) const {
    // The count includes a few bytes that the decoder had read ahead.
    constexpr std::uint64_t uncertain_bytes = 16;
    if (skipped_bytes <= uncertain_bytes) return true;
    const std::uint64_t size_bytes = std::min(skipped_bytes - uncertain_bytes, 64_KiB);
    const std::string bytes = file_.copy(offset_bytes_ - source_.bytes_in_buffer - size_bytes, size_bytes);
    return bytes.find_first_not_of(bytes.substr(0, 1)) == std::string::npos ||
           std::ranges::all_of(bytes, [](unsigned char byte) { return byte < 0x80; });
  }

  /// libjpeg merely warns when it makes up pixels, so a warning is an error unless it is known to be
  /// harmless.
  static void on_message(j_common_ptr codec, int level) {
    if (level >= 0) return;
    JpegDecoder& self = self_of(codec);
    const int code = codec->err->msg_code;
    bool is_harmless = code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL ||
                       code == JWRN_BOGUS_ICC;
    self.trap_.inside([&] {
      if (code == JWRN_EXTRANEOUS_DATA)
        is_harmless =
            self.codec_.input_scan_number == 0 || self.has_skipped_padding(codec->err->msg_parm.i[0]);
      if (!is_harmless && self.has_made_up_end_) self.file_.refuse_cut_off();
    });
    if (!is_harmless) on_error(codec);
  }

  static boolean on_read(j_decompress_ptr codec) {
    JpegDecoder& self = self_of(codec);
    self.trap_.inside([&] {
      self.buffer_.resize(self.is_started_ ? 64_KiB : 4_KiB);
      self.buffer_.resize(self.file_.read(self.offset_bytes_, self.buffer_));
      if (self.buffer_.empty()) {
        // Some files lack only the end mark. With one Huffman scan, libjpeg notices if more is missing.
        if (!self.is_started_ || !self.notices_missing_data_ || std::exchange(self.has_made_up_end_, true))
          self.file_.refuse_cut_off();
        self.buffer_ = "\xff\xd9";
      }
      self.source_.next_input_byte = reinterpret_cast<const JOCTET*>(self.buffer_.data());
      self.source_.bytes_in_buffer = self.buffer_.size();
      self.offset_bytes_ += self.buffer_.size();
    });
    return TRUE;
  }

  static void on_skip(j_decompress_ptr codec, long count) {
    const auto skipped_bytes = static_cast<std::size_t>(std::max(count, 0L));
    const std::size_t buffered_bytes = std::min(skipped_bytes, codec->src->bytes_in_buffer);
    codec->src->next_input_byte += buffered_bytes;
    codec->src->bytes_in_buffer -= buffered_bytes;
    self_of(codec).offset_bytes_ += skipped_bytes - buffered_bytes;
  }

  void restart() override {
    offset_bytes_ = start_offset_bytes_;
    source_.bytes_in_buffer = 0;
    is_started_ = has_made_up_end_ = false;
    trap_.around([&] {
      jpeg_abort_decompress(&codec_);
      jpeg_read_header(&codec_, TRUE);
    });
  }

  void describe() {
    // With Huffman codes, each block of 8 x 8 pixels takes a bit at least. Arithmetic codes go on without
    // complaint after their data has ended, and only a blank image comes near this bound.
    check_declared_size(file_.place(), codec_.image_width, codec_.image_height,
                        file_.size_bytes() * (codec_.arith_code != 0 ? 2048 : 8) * 64);
    bool is_held_whole = false;
    trap_.around([&] { is_held_whole = jpeg_has_multiple_scans(&codec_) != FALSE; });
    notices_missing_data_ = !is_held_whole && codec_.arith_code == 0;
    std::uint64_t held_bytes = 0;
    for (const jpeg_component_info& component : std::span(codec_.comp_info, codec_.num_components))
      held_bytes += sizeof(JBLOCK) * component.width_in_blocks * component.height_in_blocks;
    if (is_held_whole) require_memory(file_.place(), "the progressive image", held_bytes);
    if (codec_.out_color_space == JCS_UNKNOWN) {
      refuse_at(file_.place(), FindingId::unsupported_format,
                fmt::format("its {} components are neither grey, colour nor CMYK", codec_.num_components),
                "save it as TIFF.");
    }
    info_ = {.rows = codec_.image_height,
             .columns = codec_.image_width,
             .channels = static_cast<std::size_t>(codec_.num_components),
             .colour = codec_.num_components == 1   ? Colour::grey
                       : codec_.num_components == 3 ? Colour::rgb
                                                    : Colour::cmyk,
             .is_compressed = true};
  }

  void decode_next(std::byte* to) override {
    auto* row = reinterpret_cast<JSAMPROW>(to);
    trap_.around([&] {
      // A progressive file is read whole at this point.
      if (!std::exchange(is_started_, true)) jpeg_start_decompress(&codec_);
      jpeg_read_scanlines(&codec_, &row, 1);
    });
    if (info_.colour == Colour::cmyk) invert_inks(to, info_.row_bytes());
  }

  void finish() override {
    trap_.around([&] { jpeg_finish_decompress(&codec_); });
  }

  const StoredBytes& file_;
  std::uint64_t start_offset_bytes_;
  std::uint64_t offset_bytes_ = 0;
  std::string buffer_;
  bool is_started_ = false;
  bool notices_missing_data_ = false;
  bool has_made_up_end_ = false;
  jpeg_source_mgr source_{};
};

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
    if (marker == JPEG_EOI) return {outline.index, offset};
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
    return file_->copy(offset, 3) == "\xff\xd8\xff";
  }

  void add_frame(const Frame& frame) {
    JpegDecoder decoder(*file_, frame.offset);
    add_page(decoder.info());
    for (const std::string& name : decoder.read_metadata().uncopied) warn_of_uncopied(name);
    frames_.push_back(frame);
  }

  void add_indexed_frames(const Interval& index) {
    const StoredBytes contents(file_->place(), file_->copy(index.begin, index.size()));
    const auto header = TiffHeader::parse(contents.copy(0, 16));
    if (!header) return;
    const TiffTags tags = read_directory(contents, *header, header->first_directory_offset).tags;
    // The entries are stored as bytes, but consist of 32-bit numbers: a type, a size, an offset and links.
    const std::string_view entries = tags.bytes(mpo_entries_tag);
    for (std::size_t entry = 0; entry + mpo_entry_bytes <= entries.size(); entry += mpo_entry_bytes) {
      const auto word = [&](std::size_t at) {
        return number_in(entries.substr(entry + 4 * at, 4), tags.is_big_endian);
      };
      // The two highest bits announce links, which are not kept.
      const Frame frame{index.begin + word(2), word(0) & 0x3fffffffU};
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
    return xmp.find("hdr-gain-map") != std::string_view::npos ||
           xmp.find("HDRGainMap") != std::string_view::npos ||
           std::ranges::any_of(metadata.segments, [](const Segment& segment) {
             return segment.contents.starts_with("urn:iso:std:iso:ts:21496");
           });
  }

  PageDecoder open_page(std::size_t stored_page) override {
    return std::bind_front(&JpegDecoder::decode,
                           std::make_shared<JpegDecoder>(*file_, frames_[stored_page].offset, false));
  }

  [[nodiscard]] Metadata read_metadata(std::size_t stored_page) const override {
    const Frame& frame = frames_[stored_page];
    Metadata metadata = JpegDecoder(*file_, frame.offset).read_metadata();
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
