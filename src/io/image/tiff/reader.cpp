// The pages of a TIFF: its directories, their SubIFDs and masks, and the pages that descriptions imply.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <map>
#include <set>

#include "io/image/formats.hpp"
#include "io/image/tiff/decoder.hpp"
#include "io/image/tiff/descriptions.hpp"

namespace clfit::io {
namespace {

struct StoredTiffPage {
  TiffPageSource source;
  std::optional<TiffPageSource> mask;
  unsigned bits = 8;
  /// How many channels its palette is expanded into, or zero if none is.
  std::size_t palette_channels = 0;
  std::optional<long double> widened_no_data;
  /// The bytes of the no-data colour, if the page has one in place of a value for each channel.
  std::string no_data_pixel;
};

/// Gives a page its mask as a last channel. Without a stored mask, a pixel is valid unless its bytes are
/// `no_data_pixel`.
class MaskedTiffDecoder {
 public:
  MaskedTiffDecoder(StoredBytes& file, const StoredTiffPage& page)
      : image_(file, page.source), no_data_pixel_(page.no_data_pixel) {
    if (page.mask) mask_.emplace(file, *page.mask);
    const TypeKind kind = image_.info().kind;
    const int value_bits = static_cast<int>(8 * scalar_bytes(kind)) - (is_signed_integer(kind) ? 1 : 0);
    valid_sample_ = sample_bytes_of(is_integer(kind) ? std::ldexp(1.0L, value_bits) - 1 : 1, kind);
  }

  void decode(const Interval& rows, std::byte* to) {
    const std::size_t pixel_bytes = image_row_.size() / mask_row_.size();
    for (std::uint64_t row = rows.begin; row < rows.end; ++row) {
      image_.decode({row, row + 1}, image_row_.data());
      if (mask_) mask_->decode({row, row + 1}, mask_row_.data());
      for (std::size_t column = 0; column < mask_row_.size(); ++column, to += valid_sample_.size()) {
        const std::byte* pixel = &image_row_[column * pixel_bytes];
        const bool is_valid = mask_ ? mask_row_[column] != std::byte{}
                                    : std::memcmp(pixel, no_data_pixel_.data(), pixel_bytes) != 0;
        to = std::copy_n(pixel, pixel_bytes, to);
        std::memset(to, 0, valid_sample_.size());
        if (is_valid) std::memcpy(to, valid_sample_.data(), valid_sample_.size());
      }
    }
  }

 private:
  TiffDecoder image_;
  std::optional<TiffDecoder> mask_;
  std::string no_data_pixel_;
  std::vector<std::byte> image_row_ = std::vector<std::byte>(image_.info().row_bytes());
  std::vector<std::byte> mask_row_ = std::vector<std::byte>(image_.info().columns);
  std::string valid_sample_;
};

/// Finds the page's alpha among the channels after the colour's.
void read_roles(const TiffTags& tags, PageInfo& page) {
  const std::vector<std::uint64_t> roles = tags.numbers(TIFFTAG_EXTRASAMPLES);
  page.states_roles = !roles.empty() || page.colour == Colour::grey;
  // The tag lists the roles of the last channels, and may list fewer or more than there are extra ones.
  for (std::size_t extra = 0; extra < roles.size() && page.alpha == Alpha::none; ++extra) {
    if (page.channels + extra < roles.size() + page.colour_channels()) continue;
    page.alpha_channel = page.channels + extra - roles.size();
    if (is_named_other_than_alpha(tags, page.alpha_channel)) continue;
    if (roles[extra] == EXTRASAMPLE_UNASSALPHA) page.alpha = Alpha::straight;
    if (roles[extra] == EXTRASAMPLE_ASSOCALPHA) page.alpha = Alpha::premultiplied;
  }
}

/// Returns the bytes of a pixel with these values. They are empty unless there is one value for each channel,
/// as GDAL asks, and the samples can hold them.
std::string pixel_bytes_of(const std::vector<long double>& values, const PageInfo& page) {
  if (values.size() != page.channels || is_complex(page.kind)) return {};
  std::string bytes;
  for (const long double value : values) {
    const std::string sample = sample_bytes_of(value, page.kind);
    // An integer out of range comes back as zero.
    if (value != 0 && sample == sample_bytes_of(0, page.kind)) return {};
    bytes += sample;
  }
  return bytes;
}

class TiffReader : public ImageReader {
 public:
  explicit TiffReader(StoredFile file) : ImageReader(FileFormat::tiff, std::move(file)) {
    const auto header = TiffHeader::parse(file_->copy(0, 16));
    if (!header) file_->refuse_cut_off("before its tags do");
    header_ = *header;
    add_directories(header_.first_directory_offset, false);
    if (pages_.empty()) refuse_damaged(file_->place(), "it has no pages");
    relate_reduced_pages();
    for (std::size_t page = 0; page < pages_.size(); ++page) {
      if (!stored_[page].no_data_pixel.empty() && !pages_[page].has_mask) add_mask_channel(page);
      if (stored_[page].bits >= 8 || stored_[page].palette_channels > 0) continue;
      use_full_range(page);
      use_zero_as_black(page);
      stored_[page].widened_no_data = pages_[page].no_data;
    }
    TiffDecoder(*file_, stored_.front().source).load_band(0);
  }

 private:
  /// Follows a chain of directories. SubIFDs are often both chained and listed, so each is taken once.
  void add_directories(std::uint64_t offset, bool are_children) {
    while (offset != 0 && seen_offsets_.insert(offset).second) {
      const TiffDirectory directory = read_directory(*file_, header_, offset);
      if (directory.is_cut_off) file_->refuse_cut_off("before its tags do");
      add_directory(offset, directory, are_children);
      const std::vector<std::uint64_t> children = directory.tags.numbers(TIFFTAG_SUBIFD);
      if (are_children && !children.empty())
        refuse_at(file_->place(), FindingId::unsupported_format,
                  "clfit reads no TIFF with SubIFDs inside SubIFDs", "save each image as a page.");
      for (const std::uint64_t child : children) add_directories(child, true);
      offset = directory.next_offset;
    }
  }

  void add_directory(std::uint64_t offset, const TiffDirectory& directory, bool is_child) {
    const TiffTags& tags = directory.tags;
    if (pages_.empty()) is_measured_ = describes_measurements(tags);
    const std::uint64_t subfile_type = tags.number(TIFFTAG_SUBFILETYPE);
    const bool is_reduced = (subfile_type & FILETYPE_REDUCEDIMAGE) != 0 ||
                            tags.number(TIFFTAG_OSUBFILETYPE) == OFILETYPE_REDUCEDIMAGE;
    const bool is_mask =
        (subfile_type & FILETYPE_MASK) != 0 || tags.number(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_MASK;
    const std::optional<long double> own_no_data = no_data_in(file_->place(), tags);
    // Overviews often leave the no-data value to their page, and tifffile's stacks to their first page, which
    // alone has a description.
    const bool continues_stack = is_in_tifffile_stack_ && !tags.has(TIFFTAG_IMAGEDESCRIPTION);
    const std::optional<std::uint64_t> stack_samples = tifffile_stack_samples(tags);
    if (!is_reduced && !is_mask && !continues_stack) is_in_tifffile_stack_ = stack_samples.has_value();
    const bool inherits = !own_no_data && !is_mask && (is_reduced || continues_stack);
    const TiffPageSource source{.directory_offset = offset,
                                .is_measured = is_measured_,
                                .no_data = inherits ? inherited_no_data_ : own_no_data,
                                .listed_blocks = std::max(tags.numbers(TIFFTAG_TILEBYTECOUNTS).size(),
                                                          tags.numbers(TIFFTAG_STRIPBYTECOUNTS).size())};
    if (!is_reduced && !is_mask && !inherits) inherited_no_data_ = own_no_data;

    std::optional<TiffDecoder> decoder;
    try {
      decoder.emplace(*file_, source);
    } catch (const Error& error) {
      // A thumbnail of a kind that clfit does not read is no reason to refuse the image.
      const bool is_only_directory = pages_.empty() && directory.next_offset == 0;
      if (!is_reduced || is_only_directory || error.finding().id != FindingId::unsupported_format) throw;
      return warn_of_uncopied("a thumbnail that clfit cannot decode");
    }
    PageInfo page = decoder->info();
    if (is_mask && attach_mask(page, source)) return;
    read_roles(tags, page);
    page.tiff.is_child = is_child && !pages_.empty();
    if (is_reduced) page.reduction = {1, 1};
    unmasked_pages_[{page.rows, page.columns}] = pages_.size();
    add_page(page);
    stored_.push_back(
        {source, std::nullopt, decoder->stored_bits(), decoder->expands_palette() ? page.channels : 0});
    if (!is_reduced) no_data_pixel_ = no_data_pixel_in(file_->place(), tags);
    stored_.back().no_data_pixel = pixel_bytes_of(no_data_pixel_, page);
    // GDAL then ignores the value for single channels, so that pure red is no gap in green and blue.
    if (!stored_.back().no_data_pixel.empty()) pages_.back().no_data.reset();
    Metadata metadata{tags};
    metadata.remove_stale_tags();
    for (const std::string& name : metadata.uncopied) warn_of_uncopied(name);
    add_implied_pages(directory, *decoder, stack_samples.value_or(0));
  }

  /// Gives a mask to the last page of its size. If there is none, it returns false, and the mask stays a
  /// page.
  bool attach_mask(const PageInfo& mask, const TiffPageSource& source) {
    const auto owner = unmasked_pages_.find({mask.rows, mask.columns});
    if (owner == unmasked_pages_.end() || mask.row_bytes() != mask.columns ||
        is_complex(pages_[owner->second].kind))
      return false;
    stored_[owner->second].mask = source;
    add_mask_channel(owner->second);
    unmasked_pages_.erase(owner);
    return true;
  }

  void add_mask_channel(std::size_t page) {
    pages_[page].has_mask = true;
    ++pages_[page].channels;
  }

  /// Adds the pages without a directory, since ImageJ, tifffile and MetaMorph can give a whole stack just
  /// one.
  void add_implied_pages(const TiffDirectory& directory, const TiffDecoder& decoder,
                         std::uint64_t stack_samples) {
    PageInfo page = pages_.back();
    StoredTiffPage stored = stored_.back();
    const std::uint64_t page_samples =
        page.rows * page.columns * directory.tags.number(TIFFTAG_SAMPLESPERPIXEL, 1);
    const std::uint64_t described_count = stack_samples > page_samples ? stack_samples / page_samples : 1;
    const std::uint64_t metamorph_count = metamorph_page_count(directory.tags);
    const bool is_alone = pages_.size() == 1 && directory.next_offset == 0;
    const std::uint64_t count =
        std::max({described_count, metamorph_count, is_alone ? imagej_page_count(directory.tags) : 1});
    if (count == 1) return;
    const std::optional<Interval> bytes = decoder.contiguous_bytes();
    // A plane that another program has saved from an ImageJ stack may still have the stack's description.
    const bool is_followed =
        bytes && stored.source.directory_offset < bytes->begin && bytes->end < file_->size_bytes();
    const bool fits_in_file = bytes && saturating_multiply(count, bytes->size()) <=
                                           file_->size_bytes() - std::min(bytes->begin, file_->size_bytes());
    const bool is_stack = is_followed || (fits_in_file && stored.source.directory_offset >=
                                                              bytes->begin + count * bytes->size());
    if (described_count == 1 && metamorph_count == 1 && !is_stack) return;
    if (!stored.no_data_pixel.empty() || !bytes) {
      refuse_at(file_->place(), FindingId::unsupported_format,
                fmt::format("its {} planes have one directory, {}", count,
                            stored.no_data_pixel.empty() ? "but are not stored uncompressed in one piece"
                                                         : "which leaves no place for their masks"),
                "save each plane as a page.");
    }
    if (!fits_in_file) {
      refuse_truncated(file_->place(), fmt::format("it has {} bytes, but declares {} planes of {} bytes",
                                                   file_->size_bytes(), count, bytes->size()));
    }
    // MetaMorph's tag, which would say how many planes follow, is not copied.
    page.tiff.is_implied = metamorph_count == 1;
    unmasked_pages_.erase({page.rows, page.columns});
    for (std::uint64_t plane = 1; plane < count; ++plane) {
      stored.source.shift_bytes = plane * bytes->size();
      add_page(page);
      stored_.push_back(stored);
    }
  }

  /// Sets each overview's reduction relative to the last full page before it, or else to the first full page.
  void relate_reduced_pages() {
    const auto first_full =
        std::ranges::find_if(pages_, [](const PageInfo& page) { return !page.reduction; });
    const PageInfo* full = first_full == pages_.end() ? &pages_.front() : &*first_full;
    if (first_full == pages_.end()) pages_.front().reduction.reset();
    for (PageInfo& page : pages_) {
      if (!page.reduction) full = &page;
      if (page.reduction) page.reduction = reduction_of(page, *full);
    }
  }

  PageDecoder open_page(std::size_t stored_page) override {
    const StoredTiffPage& page = stored_[stored_page];
    if (!page.mask && page.no_data_pixel.empty())
      return std::bind_front(&TiffDecoder::decode, std::make_shared<TiffDecoder>(*file_, page.source));
    return std::bind_front(&MaskedTiffDecoder::decode, std::make_shared<MaskedTiffDecoder>(*file_, page));
  }

  [[nodiscard]] Metadata read_metadata(std::size_t stored_page) const override {
    const StoredTiffPage& page = stored_[stored_page];
    Metadata metadata{read_directory(*file_, header_, page.source.directory_offset).tags};
    TiffTags& tags = metadata.tags;
    const bool shows_palette =
        tags.number(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_PALETTE && page.palette_channels == 0;
    const std::vector<std::uint64_t> roles = tags.numbers(TIFFTAG_EXTRASAMPLES);
    metadata.remove_stale_tags();
    if (shows_palette) tags.set_numbers(TIFFTAG_PHOTOMETRIC, TagType::u16, {PHOTOMETRIC_PALETTE});
    if (!roles.empty()) tags.set_numbers(TIFFTAG_EXTRASAMPLES, TagType::u16, roles);
    if (page.palette_channels > 0 || page.bits % 8 != 0) {
      for (const std::uint16_t id :
           {TIFFTAG_COLORMAP, TIFFTAG_MINSAMPLEVALUE, TIFFTAG_MAXSAMPLEVALUE, TIFFTAG_SMINSAMPLEVALUE,
            TIFFTAG_SMAXSAMPLEVALUE, TIFFTAG_TRANSFERFUNCTION})
        tags.erase(id);
    }
    if (page.palette_channels > 0) {
      tags.erase(tag_id::gdal_no_data);
      describe_added_channels(tags, page.palette_channels);
    }
    if (page.bits == 1) describe_widened_bits(tags);
    if (page.widened_no_data)
      tags.set_text(tag_id::gdal_no_data, fmt::format("{}", static_cast<double>(*page.widened_no_data)));
    if (page.mask) {
      Metadata mask{read_directory(*file_, header_, page.mask->directory_offset).tags};
      mask.remove_stale_tags();
      metadata.mask_tags = std::move(mask.tags);
    }
    return metadata;
  }

  TiffHeader header_;
  std::vector<StoredTiffPage> stored_;

  // The members below are used only while the constructor follows the directories.
  std::set<std::uint64_t> seen_offsets_;
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> unmasked_pages_;
  bool is_measured_ = false;
  bool is_in_tifffile_stack_ = false;
  std::optional<long double> inherited_no_data_;
  /// The no-data colour of the last full page, which its overviews inherit.
  std::vector<long double> no_data_pixel_;
};

}  // namespace

std::unique_ptr<ImageReader> read_tiff(StoredFile file) {
  return std::make_unique<TiffReader>(std::move(file));
}

}  // namespace clfit::io
