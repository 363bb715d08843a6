// Writes all directories at the front of the file, and then the pixels of the pages in turn. Uncompressed
// pages thus follow one another without gaps, which is how ImageJ reads a stack. libtiff encodes the strips.
#include <algorithm>
#include <optional>
#include <utility>

#include "base/bytes.hpp"
#include "io/image/formats.hpp"
#include "io/image/tiff/handle.hpp"

namespace clfit::io {
namespace {

/// How the samples of one directory, a page's or its mask's, are cut into strips, and where those lie.
struct StripLayout {
  StripLayout(const PageInfo& page, bool is_mask)
      : rows(page.rows),
        columns(page.columns),
        channels(is_mask ? 1 : page.channels - (page.has_mask ? 1 : 0)),
        planes(page.tiff.is_planar ? channels : 1),
        kind(is_mask ? TypeKind::u8 : page.kind),
        bits(is_mask ? 1 : 8 * scalar_bytes(kind)),
        strip_rows(std::clamp<std::size_t>(
            256_KiB * (page.tiff.is_planar ? page.channels : 1) / page.row_bytes(), 1, rows)),
        is_compressed((page.is_compressed || is_mask) &&
                      TIFFIsCODECConfigured(COMPRESSION_ADOBE_DEFLATE) != 0) {
    // The strips of all planes are held together.
    strip_rows = std::clamp<std::size_t>(16_MiB / page.row_bytes(), 1, strip_rows);
    offsets.resize(planes * plane_strips());
    sizes_bytes.resize(offsets.size());
  }

  [[nodiscard]] std::size_t plane_row_bytes() const {
    return divide_up(columns * (channels / planes) * bits, 8);
  }
  [[nodiscard]] std::size_t plane_strips() const { return divide_up(rows, strip_rows); }

  /// The tags that libtiff's encoder and the directory both need.
  [[nodiscard]] std::vector<std::pair<std::uint16_t, std::uint32_t>> fields() const {
    std::vector<std::pair<std::uint16_t, std::uint32_t>> result{
        {TIFFTAG_IMAGEWIDTH, columns},
        {TIFFTAG_IMAGELENGTH, rows},
        {TIFFTAG_ROWSPERSTRIP, strip_rows},
        {TIFFTAG_SAMPLESPERPIXEL, channels},
        {TIFFTAG_BITSPERSAMPLE, bits},
        {TIFFTAG_SAMPLEFORMAT, tiff_sample_format(kind)},
        {TIFFTAG_PLANARCONFIG, planes > 1 ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG},
        {TIFFTAG_COMPRESSION, is_compressed ? COMPRESSION_ADOBE_DEFLATE : COMPRESSION_NONE}};
    if (is_compressed && is_integer(kind) && bits >= 8 && bits <= 32)
      result.emplace_back(TIFFTAG_PREDICTOR, PREDICTOR_HORIZONTAL);
    return result;
  }

  std::size_t rows;
  std::size_t columns;
  std::size_t channels;
  std::size_t planes;
  TypeKind kind;
  std::size_t bits;
  std::size_t strip_rows;
  bool is_compressed;
  std::vector<std::uint64_t> offsets;
  std::vector<std::uint64_t> sizes_bytes;
};

/// Encodes the strips of one directory, and writes them from `end_offset` on, which it moves past them.
class StripWriter {
 public:
  StripWriter(OutputFile& file, const Place& place, const StripLayout& layout, bool is_big_endian,
              std::uint64_t& end_offset)
      : file_(file),
        place_(place),
        layout_(layout),
        end_offset_(end_offset),
        first_offset_(end_offset),
        handle_(is_big_endian ? "w8b" : "w8l", 0, [this](std::uint64_t, char* bytes, std::size_t size_bytes) {
          take({bytes, size_bytes});
          return size_bytes;
        }) {
    check(handle_.get() != nullptr);
    for (const auto& [tag, value] : layout.fields()) check(TIFFSetField(handle_.get(), tag, value) != 0);
    if (!layout.is_compressed) end_offset += layout.planes * layout.rows * layout.plane_row_bytes();
  }

  [[nodiscard]] const StripLayout& layout() const { return layout_; }

  /// libtiff's predictor and byte swaps overwrite `samples`.
  void write(std::size_t plane, std::size_t first_row, std::span<std::byte> samples) {
    const std::size_t strip = plane * layout_.plane_strips() + first_row / layout_.strip_rows;
    layout_.offsets[strip] = layout_.is_compressed ? end_offset_
                                                   : first_offset_ + (plane * layout_.rows + first_row) *
                                                                         layout_.plane_row_bytes();
    strip_ = strip;
    check(TIFFWriteEncodedStrip(handle_.get(), strip, samples.data(), std::ssize(samples)) >= 0);
    if (layout_.is_compressed) end_offset_ += layout_.sizes_bytes[strip];
  }

 private:
  /// Drops what libtiff writes before the first strip: its own file header, which the output does not use.
  void take(std::string_view bytes) {
    if (!strip_) return;
    file_.write_at(layout_.offsets[*strip_] + layout_.sizes_bytes[*strip_], bytes);
    layout_.sizes_bytes[*strip_] += bytes.size();
  }

  void check(bool succeeded) {
    const std::string error = handle_.take_error();
    if (!succeeded) fail_encoding(place_, "libtiff", error);
  }

  OutputFile& file_;
  const Place& place_;
  StripLayout layout_;
  std::uint64_t& end_offset_;
  std::uint64_t first_offset_;
  std::optional<std::size_t> strip_;
  TiffHandle handle_;
};

/// Adds the tags that say what a page's channels mean, unless the input's own still hold.
void describe_channels(const PageInfo& page, std::size_t channels, TiffTags& tags) {
  const std::uint64_t photometric = page.colour == Colour::cmyk  ? PHOTOMETRIC_SEPARATED
                                    : page.colour == Colour::rgb ? PHOTOMETRIC_RGB
                                    : page.is_zero_white         ? PHOTOMETRIC_MINISWHITE
                                                                 : PHOTOMETRIC_MINISBLACK;
  if (!tags.has(TIFFTAG_PHOTOMETRIC)) tags.set_numbers(TIFFTAG_PHOTOMETRIC, TagType::u16, {photometric});
  if (page.white_level != 0)
    tags.set_numbers(TIFFTAG_MAXSAMPLEVALUE, TagType::u16,
                     std::vector<std::uint64_t>(channels, page.white_level));

  std::vector<std::uint64_t> roles(channels - page.colour_channels(), EXTRASAMPLE_UNSPECIFIED);
  const std::vector<std::uint64_t> stated = tags.numbers(TIFFTAG_EXTRASAMPLES);
  std::copy_n(stated.rbegin(), std::min(stated.size(), roles.size()), roles.rbegin());
  if (page.alpha != Alpha::none) {
    roles[page.alpha_channel - page.colour_channels()] =
        page.alpha == Alpha::straight ? EXTRASAMPLE_UNASSALPHA : EXTRASAMPLE_ASSOCALPHA;
  }
  tags.erase(TIFFTAG_EXTRASAMPLES);
  if (!roles.empty()) tags.set_numbers(TIFFTAG_EXTRASAMPLES, TagType::u16, roles);
}

class TiffWriter : public ImageWriter {
 public:
  explicit TiffWriter(const ImageTarget& target) : ImageWriter(target), pages_(reader_->pages()) {
    header_.is_big_endian = reader_->metadata(0).tags.is_big_endian;
    list_directories();
    // Some programs cannot read BigTIFF, so it is only for files whose offsets might not fit in 32 bits.
    // Pages without a directory need no offset, which is how ImageJ stores large stacks.
    std::uint64_t pixel_bytes = 0;
    std::uint64_t addressed_bytes = 0;
    for (const PageInfo& page : pages_) {
      pixel_bytes = saturating_add(pixel_bytes, page.size_bytes() + (page.is_compressed ? 64 : 0));
      if (!page.tiff.is_implied) addressed_bytes = pixel_bytes;
    }
    header_.is_bigtiff = addressed_bytes > 4000_MiB;
    place_directories();
    if (!header_.is_bigtiff && (has_wide_tags_ || end_offset_ + addressed_bytes > 4000_MiB)) {
      header_.is_bigtiff = true;
      place_directories();
    }
    file_.write_at(0, header_.format());
  }

  void begin_page() override {
    first_held_row_ = 0;
    image_.emplace(file_, place_, StripLayout(info(), false), header_.is_big_endian, end_offset_);
    if (info().has_mask)
      mask_.emplace(file_, place_, StripLayout(info(), true), header_.is_big_endian, end_offset_);
  }

  void encode(std::span<const std::byte> rows) override {
    const std::size_t strip_bytes = image_->layout().strip_rows * info().row_bytes();
    while (!rows.empty()) {
      const auto taken = rows.first(std::min(rows.size(), strip_bytes - held_.size()));
      held_.insert(held_.end(), taken.begin(), taken.end());
      rows = rows.subspan(taken.size());
      if (held_.size() == strip_bytes) write_held_rows();
    }
  }

  void end_page() override {
    if (!held_.empty()) write_held_rows();
    for (; next_directory_ < directories_.size() && directories_[next_directory_].page == page_;
         ++next_directory_) {
      const Directory& directory = directories_[next_directory_];
      file_.write_at(directory.offset, formatted(directory, (directory.is_mask ? mask_ : image_)->layout()));
    }
  }

 private:
  struct Directory {
    std::size_t page = 0;
    bool is_mask = false;
    /// These are indices in `directories_`. No directory points to the first.
    std::size_t next = 0;
    std::vector<std::size_t> children;
    std::uint64_t offset = 0;
  };

  void list_directories() {
    std::size_t last_in_chain = 0;
    std::size_t parent = 0;
    for (std::size_t page = 0; page < pages_.size(); ++page) {
      const PageInfo& info = pages_[page];
      for (const bool is_mask : {false, true}) {
        if (info.tiff.is_implied || (is_mask && !info.has_mask)) continue;
        const std::size_t index = directories_.size();
        directories_.push_back({page, is_mask});
        if (info.tiff.is_child) {
          std::vector<std::size_t>& siblings = directories_[parent].children;
          if (!siblings.empty()) directories_[siblings.back()].next = index;
          siblings.push_back(index);
          continue;
        }
        directories_[std::exchange(last_in_chain, index)].next = index;
        if (!is_mask) parent = index;
      }
    }
  }

  void place_directories() {
    end_offset_ = header_.first_directory_offset = header_.format().size();
    for (Directory& directory : directories_) {
      directory.offset = end_offset_;
      end_offset_ += formatted(directory, {pages_[directory.page], directory.is_mask}).size();
    }
    end_offset_ = round_up(end_offset_, 16);
  }

  std::string formatted(const Directory& directory, const StripLayout& layout) {
    const PageInfo& page = pages_[directory.page];
    Metadata metadata = reader_->metadata(directory.page);
    TiffTags& tags = directory.is_mask ? metadata.mask_tags : metadata.tags;
    tags.set_byte_order(header_.is_big_endian);
    has_wide_tags_ |= std::ranges::any_of(
        tags.entries, [](const TiffTag& tag) { return tag.children.empty() && tag.type >= TagType::u64; });
    for (const auto& [tag, value] : layout.fields()) {
      const bool is_size =
          tag == TIFFTAG_IMAGEWIDTH || tag == TIFFTAG_IMAGELENGTH || tag == TIFFTAG_ROWSPERSTRIP;
      const bool is_per_channel = tag == TIFFTAG_BITSPERSAMPLE || tag == TIFFTAG_SAMPLEFORMAT;
      tags.set_numbers(tag, is_size ? TagType::u32 : TagType::u16,
                       std::vector<std::uint64_t>(is_per_channel ? layout.channels : 1, value));
    }
    if (directory.is_mask) {
      tags.set_numbers(TIFFTAG_PHOTOMETRIC, TagType::u16, {PHOTOMETRIC_MASK});
    } else {
      describe_channels(page, layout.channels, tags);
    }
    if (page.reduction || directory.is_mask) {
      const std::uint64_t marks =
          (page.reduction ? FILETYPE_REDUCEDIMAGE : 0) | (directory.is_mask ? FILETYPE_MASK : 0);
      tags.set_numbers(TIFFTAG_SUBFILETYPE, TagType::u32, {tags.number(TIFFTAG_SUBFILETYPE) | marks});
    }
    const TagType offset_type = header_.is_bigtiff ? TagType::u64 : TagType::u32;
    tags.set_numbers(TIFFTAG_STRIPOFFSETS, offset_type, layout.offsets);
    tags.set_numbers(TIFFTAG_STRIPBYTECOUNTS, offset_type, layout.sizes_bytes);
    std::vector<std::uint64_t> child_offsets;
    child_offsets.reserve(directory.children.size());
    for (const std::size_t child : directory.children) child_offsets.push_back(directories_[child].offset);
    if (!child_offsets.empty())
      tags.set_numbers(TIFFTAG_SUBIFD, header_.is_bigtiff ? TagType::big_directory : TagType::directory,
                       child_offsets);
    return format_directory(tags, header_.is_bigtiff, directory.offset,
                            directory.next == 0 ? 0 : directories_[directory.next].offset);
  }

  void write_held_rows() {
    const PageInfo& page = info();
    const StripLayout& layout = image_->layout();
    const std::size_t rows = held_.size() / page.row_bytes();
    const std::size_t sample_bytes = scalar_bytes(page.kind);
    const std::size_t pixel_bytes = page.channels * sample_bytes;
    if (page.has_mask) write_mask_rows(rows);
    const std::size_t part_bytes = layout.channels / layout.planes * sample_bytes;
    for (std::size_t plane = 0; plane < layout.planes; ++plane) {
      if (part_bytes < pixel_bytes) {
        plane_.resize(rows * page.columns * part_bytes);
        copy_strided(&held_[plane * part_bytes], pixel_bytes, plane_.data(), part_bytes, part_bytes,
                     rows * page.columns);
      }
      image_->write(plane, first_held_row_, part_bytes < pixel_bytes ? plane_ : held_);
    }
    first_held_row_ += rows;
    held_.clear();
  }

  void write_mask_rows(std::size_t rows) {
    const PageInfo& page = info();
    const std::size_t sample_bytes = scalar_bytes(page.kind);
    const std::size_t row_bytes = mask_->layout().plane_row_bytes();
    plane_.assign(rows * row_bytes, std::byte{});
    for (std::size_t pixel = 0; pixel < rows * page.columns; ++pixel) {
      const auto sample =
          std::span(held_).subspan(((pixel + 1) * page.channels - 1) * sample_bytes, sample_bytes);
      const std::size_t column = pixel % page.columns;
      if (std::ranges::any_of(sample, [](std::byte value) { return value != std::byte{}; }))
        plane_[pixel / page.columns * row_bytes + column / 8] |= std::byte{0x80} >> (column % 8);
    }
    mask_->write(0, first_held_row_, plane_);
  }

  const std::vector<PageInfo>& pages_;
  TiffHeader header_;
  std::vector<Directory> directories_;
  bool has_wide_tags_ = false;  ///< Some tag has a type that only BigTIFF knows.
  std::uint64_t end_offset_ = 0;

  std::size_t next_directory_ = 0;
  std::optional<StripWriter> image_;
  std::optional<StripWriter> mask_;
  std::size_t first_held_row_ = 0;
  std::vector<std::byte> held_;
  std::vector<std::byte> plane_;
};

}  // namespace

std::unique_ptr<ImageWriter> write_tiff(const ImageTarget& target) {
  return std::make_unique<TiffWriter>(target);
}

}  // namespace clfit::io
