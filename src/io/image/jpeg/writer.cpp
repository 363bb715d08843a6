#include <tiff.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/bytes.hpp"
#include "io/image/jpeg/codec.hpp"

namespace clfit::io {
namespace {

constexpr std::size_t longest_segment_bytes = 65533;
/// A profile is split over 255 segments at most.
constexpr std::size_t longest_profile_bytes = std::size_t{255} * 65519;

/// Several pages follow one another as whole images. If the input was an MPO file, the first has their index.
class JpegWriter : public ImageWriter, public JpegOwner<JpegWriter, jpeg_compress_struct> {
 public:
  explicit JpegWriter(const ImageTarget& target) : ImageWriter(target), buffer_(64_KiB) {
    for (std::size_t page = 0; page < reader_->pages().size(); ++page) {
      const Metadata metadata = reader_->metadata(page);
      segments_of(metadata);
      const auto type = std::ranges::find(metadata.segments, mpo_type_name, &Segment::name);
      if (type != metadata.segments.end()) mpo_types_.push_back(number_in(type->contents));
    }
    errors_.error_exit = [](j_common_ptr codec) {
      self_of(codec).trap_.inside(
          [&] { fail_encoding(self_of(codec).place_, "libjpeg", message_of(codec).data()); });
    };
    errors_.emit_message = [](j_common_ptr, int) {};
    destination_.init_destination = [](j_compress_ptr codec) { self_of(codec).flush(0); };
    destination_.empty_output_buffer = [](j_compress_ptr codec) -> boolean {
      self_of(codec).flush(self_of(codec).buffer_.size());
      return TRUE;
    };
    destination_.term_destination = [](j_compress_ptr codec) {
      self_of(codec).flush(self_of(codec).buffer_.size() - codec->dest->free_in_buffer);
    };
    trap_.around([&] {
      jpeg_create_compress(&codec_);
      codec_.dest = &destination_;
    });
  }

  void begin_page() override {
    const Metadata metadata = reader_->metadata(page_);
    const std::optional<Resolution> resolution = metadata.resolution();
    const std::string_view profile = metadata.tags.bytes(TIFFTAG_ICCPROFILE);
    trap_.around([&] {
      describe_image(resolution);
      jpeg_start_compress(&codec_, TRUE);
    });
    for (const auto& [marker, contents] : segments_of(metadata))
      write_segment(static_cast<unsigned char>(marker[0]), contents);
    if (!profile.empty() && profile.size() <= longest_profile_bytes) {
      trap_.around([&] {
        jpeg_write_icc_profile(&codec_, reinterpret_cast<const JOCTET*>(profile.data()), profile.size());
      });
    }
    if (page_ > 0 || mpo_types_.size() < std::max<std::size_t>(reader_->pages().size(), 2)) return;
    // The index is written now to reserve its bytes, and again with its numbers after the last page.
    index_offset_bytes_ =
        written_bytes_ + buffer_.size() - destination_.free_in_buffer + 4 + mpo_segment.prefix.size();
    write_segment(mpo_segment.marker, std::string(mpo_segment.prefix) + mpo_index());
  }

  void encode(std::span<const std::byte> rows) override {
    std::vector<std::byte> row(info().row_bytes());
    auto* samples = reinterpret_cast<JSAMPROW>(row.data());
    for (std::size_t offset = 0; offset < rows.size(); offset += row.size()) {
      std::copy_n(&rows[offset], row.size(), row.data());
      if (info().colour == Colour::cmyk) invert_inks(row.data(), row.size());
      trap_.around([&] { jpeg_write_scanlines(&codec_, &samples, 1); });
    }
  }

  void end_page() override {
    trap_.around([&] { jpeg_finish_compress(&codec_); });
    page_ends_.push_back(written_bytes_);
    if (index_offset_bytes_ == 0 || page_ends_.size() < reader_->pages().size()) return;
    if (written_bytes_ > UINT32_MAX) fail_encoding(place_, "clfit", "an MPO file ends within 4 GiB");
    file_.write_at(index_offset_bytes_, mpo_index());
  }

 private:
  /// Returns the segments of a page, except its profile and the index. It notes any that are too long.
  std::vector<Segment> segments_of(const Metadata& metadata) {
    const bool is_from_jpeg = reader_->format() == FileFormat::jpeg;
    std::vector<Segment> segments;
    const auto add = [&](const JpegSegmentKind& kind, std::string_view contents) {
      const bool fits = kind.prefix.size() + contents.size() <= longest_segment_bytes;
      if (fits && !contents.empty())
        segments.push_back(
            {std::string(1, static_cast<char>(kind.marker)), std::string(kind.prefix).append(contents)});
      return fits;
    };
    const auto add_in_parts = [&](const JpegSegmentKind& kind, std::string_view contents) {
      const std::size_t part_bytes = longest_segment_bytes - kind.prefix.size();
      for (std::size_t done = 0; done < contents.size(); done += part_bytes)
        add(kind, contents.substr(done, part_bytes));
    };
    if (!add(exif_segment, metadata.exif())) unfit_metadata.insert("Exif");
    if (!add(xmp_segment, metadata.tags.bytes(TIFFTAG_XMLPACKET))) unfit_metadata.insert("XMP");
    if (metadata.tags.bytes(TIFFTAG_ICCPROFILE).size() > longest_profile_bytes)
      unfit_metadata.insert("colour profile");
    add_in_parts(photoshop_segment, metadata.tags.bytes(TIFFTAG_PHOTOSHOP));
    const auto is_marker = [](const Segment& segment) { return segment.name != mpo_type_name; };
    if (is_from_jpeg) std::ranges::copy_if(metadata.segments, std::back_inserter(segments), is_marker);
    const bool has_comment =
        std::ranges::count(segments, std::string(1, static_cast<char>(JPEG_COM)), &Segment::name) > 0;
    if (!has_comment && (!is_from_jpeg || metadata.exif().empty()))
      add_in_parts({JPEG_COM, ""}, metadata.description());
    return segments;
  }

  void flush(std::size_t size_bytes) {
    trap_.inside([&] { file_.write({reinterpret_cast<const char*>(buffer_.data()), size_bytes}); });
    written_bytes_ += size_bytes;
    destination_.next_output_byte = buffer_.data();
    destination_.free_in_buffer = buffer_.size();
  }

  void write_segment(int marker, const std::string& contents) {
    trap_.around([&] {
      jpeg_write_marker(&codec_, marker, reinterpret_cast<const JOCTET*>(contents.data()), contents.size());
    });
  }

  /// An entry is the kind of image, its size, its offset, and two links that are not used here.
  [[nodiscard]] std::string mpo_index() const {
    std::string entries;
    for (std::size_t page = 0; page < mpo_types_.size(); ++page) {
      const bool is_written = page < page_ends_.size();
      const std::uint64_t start = page == 0 || !is_written ? 0 : page_ends_[page - 1];
      entries += number_bytes(mpo_types_[page], 4) +
                 number_bytes(is_written ? page_ends_[page] - start : 0, 4) +
                 number_bytes(start == 0 ? 0 : start - index_offset_bytes_, 4) + number_bytes(0, 4);
    }
    TiffTags tags{.is_big_endian = true};
    // The two tags before the entries are the version and the count of images.
    tags.set_bytes(mpo_entries_tag - 2, TagType::undefined, "0100");
    tags.set_numbers(mpo_entries_tag - 1, TagType::u32, {mpo_types_.size()});
    tags.set_bytes(mpo_entries_tag, TagType::undefined, entries);
    return TiffHeader{true, false, 8}.format() + format_directory(tags, false, 8, 0);
  }

  void describe_image(const std::optional<Resolution>& resolution) {
    codec_.image_width = info().columns;
    codec_.image_height = info().rows;
    codec_.input_components = static_cast<int>(info().channels);
    codec_.in_color_space = info().channels == 1 ? JCS_GRAYSCALE : info().channels == 3 ? JCS_RGB : JCS_CMYK;
    jpeg_set_defaults(&codec_);
    // Smooth gradients show every step, so the quality is high and the colours keep their resolution.
    jpeg_set_quality(&codec_, 95, TRUE);
    codec_.comp_info[0].h_samp_factor = codec_.comp_info[0].v_samp_factor = 1;
    if (!resolution) return;
    // The resolution is in this header, which libjpeg would leave out for CMYK.
    codec_.write_JFIF_header = TRUE;
    const auto [across, down] = resolution->density;
    const double scale = resolution->is_per_inch ? 1 : 10000 / std::max(across, down);
    codec_.density_unit = resolution->is_per_inch ? per_inch : aspect_only;
    codec_.X_density = std::clamp(std::lround(across * scale), 1L, 65535L);
    codec_.Y_density = std::clamp(std::lround(down * scale), 1L, 65535L);
  }

  std::vector<std::uint64_t> mpo_types_;
  std::uint64_t index_offset_bytes_ = 0;
  std::uint64_t written_bytes_ = 0;
  std::vector<std::uint64_t> page_ends_;
  std::vector<JOCTET> buffer_;
  jpeg_destination_mgr destination_{};
};

}  // namespace

std::unique_ptr<ImageWriter> write_jpeg(const ImageTarget& target) {
  return std::make_unique<JpegWriter>(target);
}

}  // namespace clfit::io
