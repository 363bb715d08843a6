// What the readers of all formats share.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "io/file/scratch.hpp"
#include "io/image/formats.hpp"
#include "io/image_axes.hpp"

namespace clfit::io {
namespace {

/// Replaces the first `changed_channels` samples of each pixel by what `change` makes of them.
template <class Sample, class Change>
void change_samples(std::span<std::byte> pixels, std::size_t channels, std::size_t changed_channels,
                    const Change& change) {
  for (std::size_t first = 0; first < pixels.size(); first += channels * sizeof(Sample)) {
    for (std::size_t channel = 0; channel < changed_channels; ++channel) {
      std::byte* const at = &pixels[first + channel * sizeof(Sample)];
      Sample sample = 0;
      std::memcpy(&sample, at, sizeof sample);
      sample = static_cast<Sample>(change(sample));
      std::memcpy(at, &sample, sizeof sample);
    }
  }
}

template <class Sample>
void adjust_samples(std::span<std::byte> pixels, const PageInfo& page, unsigned stretched_level,
                    bool inverts) {
  constexpr std::uint32_t largest = std::numeric_limits<Sample>::max();
  if (stretched_level != 0) {
    change_samples<Sample>(
        pixels, page.channels, page.channels - (page.has_mask ? 1 : 0),
        [&](Sample sample) { return (sample * largest + stretched_level / 2) / stretched_level; });
  }
  const std::uint32_t white = page.white_level != 0 ? page.white_level : largest;
  if (inverts)
    change_samples<Sample>(pixels, page.channels, 1, [&](Sample sample) { return white - sample; });
}

unsigned largest_level(TypeKind kind) { return kind == TypeKind::u8 ? 255 : 65535; }

}  // namespace

std::string describe(const PageInfo& page) {
  return fmt::format("{} x {} image with {} of {}", page.columns, page.rows,
                     counted(page.channels, "channel"),
                     kind_name(page.is_boolean ? TypeKind::boolean : page.kind));
}

ImageReader::ImageReader(FileFormat format, std::unique_ptr<StoredBytes> file)
    : file_(std::move(file)), format_(format) {}

ImageReader::~ImageReader() = default;

void ImageReader::add_page(const PageInfo& page) {
  check_page_count(file_->place(), pages_.size() + 1);
  stored_pages_.push_back(pages_.size());
  adjustments_.emplace_back();
  pages_.push_back(page);
}

void ImageReader::warn_of_uncopied(std::string_view what) {
  const std::string message = fmt::format("{}: {} cannot be copied.", file_->place().name, what);
  if (std::ranges::count(warnings_, message, &Finding::message) > 0) return;
  warnings_.push_back(make_finding(FindingId::image_part_dropped, Severity::warning, message,
                                   "keep the input if you need that."));
}

std::vector<std::size_t> ImageReader::array_shape() const {
  const PageInfo& page = pages_.front();
  std::vector shape{page.rows, page.columns};
  if (pages_.size() > 1) shape.insert(shape.begin(), pages_.size());
  if (page.channels > 1) shape.push_back(page.channels);
  return shape;
}

void ImageReader::use_full_range(std::size_t page) {
  PageInfo& info = pages_[page];
  if (info.white_level == 0) return;
  const unsigned level = std::exchange(info.white_level, 0);
  adjustments_[stored_pages_[page]].stretched_level = level;
  info.is_boolean = false;
  if (info.no_data) info.no_data = std::floor(*info.no_data * largest_level(info.kind) / level + 0.5);
}

void ImageReader::use_zero_as_black(std::size_t page) {
  PageInfo& info = pages_[page];
  if (!std::exchange(info.is_zero_white, false)) return;
  adjustments_[stored_pages_[page]].inverts = true;
  if (info.no_data)
    info.no_data = (info.white_level != 0 ? info.white_level : largest_level(info.kind)) - *info.no_data;
}

unsigned ImageReader::significant_bits(std::size_t page) const {
  const unsigned level = adjustments_[stored_pages_[page]].stretched_level;
  // Samples of fewer than 8 bits are widened, and the blur then fills in the levels between, so all 8 count.
  return level > 255 && std::has_single_bit(level + 1) ? std::bit_width(level) : 0;
}

void ImageReader::skip_reduced_pages() {
  std::size_t kept = 0;
  for (std::size_t page = 0; page < pages_.size(); ++page) {
    if (pages_[page].reduction) continue;
    pages_[kept] = pages_[page];
    stored_pages_[kept++] = stored_pages_[page];
  }
  pages_.resize(kept);
  stored_pages_.resize(kept);
}

void ImageReader::read(std::size_t page, const Interval& rows, std::byte* to) {
  const std::size_t stored_page = stored_pages_[page];
  if (failure_) std::rethrow_exception(failure_);
  try {
    if (!decoder_ || decoded_page_ != stored_page) {
      decoder_.reset();
      decoder_ = open_page(stored_page);
      decoded_page_ = stored_page;
    }
    decoder_->decode(rows, to);
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
  const auto [stretched_level, inverts] = adjustments_[stored_page];
  const PageInfo& info = pages_[page];
  const auto adjust =
      info.kind == TypeKind::u8 ? adjust_samples<std::uint8_t> : adjust_samples<std::uint16_t>;
  adjust({to, rows.size() * info.row_bytes()}, info, stretched_level, inverts);
}

ConstArrayView read_all_pages(const std::shared_ptr<ImageReader>& reader) {
  const std::vector<PageInfo>& pages = reader->pages();
  std::size_t size_bytes = 0;
  for (const PageInfo& page : pages) size_bytes = saturating_add(size_bytes, page.size_bytes());
  ConstArrayView bytes{reader->mapped_rows(), numeric_type(TypeKind::u8), {size_bytes}, {}, reader};
  if (bytes.data != nullptr) return bytes;
  const std::shared_ptr<void> scratch = map_scratch(reader->place().name, size_bytes);
  auto* to = static_cast<std::byte*>(scratch.get());
  for (std::size_t page = 0; page < pages.size(); to += pages[page++].size_bytes())
    reader->read(page, {0, pages[page].rows}, to);
  bytes.data = scratch.get();
  bytes.owner = scratch;
  return bytes;
}

void SequentialDecoder::decode(const Interval& rows, std::byte* to) {
  if (rows.empty()) return;
  if (rows.begin < next_row_) {
    restart();
    next_row_ = 0;
  }
  // Rows before the wanted ones are decoded into the first row of `to`, and then overwritten.
  for (; next_row_ < rows.end; ++next_row_)
    decode_next(to + (std::max(next_row_, rows.begin) - rows.begin) * info_.row_bytes());
  if (next_row_ == info_.rows) finish();
}

void check_declared_size(const Place& place, std::uint64_t columns, std::uint64_t rows,
                         std::uint64_t most_pixels) {
  constexpr std::uint64_t longest_side = 1'000'000'000;
  const std::string declared = fmt::format("its header declares {} x {} pixels", columns, rows);
  if (columns == 0 || rows == 0) refuse_damaged(place, declared);
  if (std::max(columns, rows) > longest_side) {
    refuse_at(place, FindingId::size_too_large,
              fmt::format("{}, and the limit for a side is {}", declared, longest_side),
              "check that the file is not damaged.");
  }
  if (columns * rows > most_pixels)
    refuse_truncated(place,
                     fmt::format("{}, but what follows has room for {} at most", declared, most_pixels));
}

std::array<double, 2> reduction_of(const PageInfo& reduced, const PageInfo& full) {
  const auto part_of = [](std::size_t part, std::size_t whole) {
    return std::min(static_cast<double>(part) / static_cast<double>(whole), 1.0);
  };
  return {part_of(reduced.columns, full.columns), part_of(reduced.rows, full.rows)};
}

}  // namespace clfit::io
