// Recognises an image's format, and does what the readers of all formats share.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "io/file/scratch.hpp"
#include "io/image/formats.hpp"
#include "io/image_axes.hpp"
#include "io/npy/header.hpp"

namespace clfit::io {
namespace {

using namespace std::string_view_literals;

[[noreturn]] void refuse_other_format(const Place& place, std::string_view start) {
  struct Other {
    std::size_t offset;
    std::string_view magic, what;
  };
  constexpr std::array<Other, 14> others{{
      {0, "GIF8", "a GIF"},
      {0, "BM", "a BMP"},
      {8, "WEBP", "a WebP"},
      {4, "ftyp", "a HEIF, AVIF or video file"},
      {4, "jP  ", "a JPEG 2000 file"},
      {0, "\x76\x2f\x31\x01", "an OpenEXR file"},
      {0, "P1", "a PBM"},
      {0, "P4", "a PBM"},
      {0, "P7", "a PAM"},
      {0, "PF", "a PFM"},
      {0, "Pf", "a PFM"},
      {0, "PK", "a ZIP or .npz archive"},
      {0, "%PDF", "a PDF"},
      {0, "version https://git-lfs", "a Git LFS pointer"},
  }};
  const auto other = std::ranges::find_if(others, [&](const Other& format) {
    return start.substr(std::min(format.offset, start.size())).starts_with(format.magic);
  });
  refuse_at(place, FindingId::unsupported_format,
            other != others.end()
                ? fmt::format("the file is {}, which clfit does not read as an image", other->what)
                : fmt::format("the file is no image that clfit knows: it starts with {}",
                              excerpt(start.substr(0, 12))),
            "give a PNG, TIFF, JPEG, PGM, PPM or .npy file.");
}

/// Stretches and inverts decoded pixels as the page asks. A mask stays as it is.
void adjust_levels(const PageInfo& page, std::size_t pixel_count, std::byte* pixel) {
  const std::size_t sample_bytes = scalar_bytes(page.kind);
  const unsigned top = page.stretched_level;
  for (; pixel_count > 0; --pixel_count, pixel += page.channels * sample_bytes) {
    for (std::size_t channel = 0; channel < page.channels - (page.has_mask ? 1 : 0); ++channel) {
      unsigned level = level_at(pixel + channel * sample_bytes, sample_bytes);
      if (top != 0) level = (level * largest_level(page.kind) + top / 2) / top;
      if (page.inverts && channel == 0) level = white_of(page) - level;
      store_level(level, sample_bytes, pixel + channel * sample_bytes);
    }
  }
}

}  // namespace

std::unique_ptr<ImageReader> open_image(const std::filesystem::path& path, LastAxis last_axis) {
  auto input = std::make_unique<Input>(path);
  input->unpack_if_gzipped();
  const Place place{input->name()};
  const std::string start(input->peek(32));
  // StoredBytes copies a pipe whole, so it is made only once the content is known to be an image.
  const auto file = [&] { return std::make_unique<StoredBytes>(std::move(input)); };
  if (start.empty()) refuse_truncated(place, "it is empty");
  const auto starts_with_any = [&](std::initializer_list<std::string_view> magics) {
    return std::ranges::any_of(magics, [&](std::string_view magic) { return start.starts_with(magic); });
  };
  if (start.starts_with(npy_magic)) return read_npy_image(file(), last_axis);
  const std::string_view text = without_byte_order_mark(start);
  if (text.starts_with("P2") || text.starts_with("P3") || starts_with_any({"P5", "P6"}))
    return read_pnm(file());
  if (start.starts_with("\x89PNG")) return read_png(file());
  if (starts_with_any({"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv})) return read_tiff(file());
  if (start.starts_with("\xff\xd8\xff")) return read_jpeg(file());
  refuse_other_format(place, start);
}

std::string describe(const PageInfo& page) {
  return fmt::format("{} x {} image with {} of {}", page.columns, page.rows,
                     counted(page.channels, "channel"),
                     kind_name(page.is_boolean ? TypeKind::boolean : page.kind));
}

void ImageReader::add_page(const PageInfo& page) {
  check_page_count(file_->place(), pages_.size() + 1);
  pages_.push_back(page);
  pages_.back().stored_index = pages_.size() - 1;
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
  const unsigned level = info.stretched_level = std::exchange(info.white_level, 0);
  info.is_boolean = false;
  if (info.no_data) info.no_data = std::floor(*info.no_data * largest_level(info.kind) / level + 0.5);
}

void ImageReader::use_zero_as_black(std::size_t page) {
  PageInfo& info = pages_[page];
  if (!std::exchange(info.is_zero_white, false)) return;
  info.inverts = true;
  if (info.no_data) info.no_data = white_of(info) - *info.no_data;
}

void ImageReader::read(std::size_t page, const Interval& rows, std::byte* to) {
  const PageInfo& info = pages_[page];
  if (failure_) std::rethrow_exception(failure_);
  try {
    if (std::exchange(decoded_page_, info.stored_index) != info.stored_index) {
      // The last page's buffers are freed before the next page's are made.
      decoder_ = nullptr;
      decoder_ = open_page(info.stored_index);
    }
    decoder_(rows, to);
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
  if (info.stretched_level != 0 || info.inverts) adjust_levels(info, rows.size() * info.columns, to);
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
    refuse_truncated(place, fmt::format("{}, but what follows can hold {} at most", declared, most_pixels));
}

std::array<double, 2> reduction_of(const PageInfo& reduced, const PageInfo& full) {
  const auto part_of = [](std::size_t part, std::size_t whole) {
    return std::min(static_cast<double>(part) / static_cast<double>(whole), 1.0);
  };
  return {part_of(reduced.columns, full.columns), part_of(reduced.rows, full.rows)};
}

}  // namespace clfit::io
