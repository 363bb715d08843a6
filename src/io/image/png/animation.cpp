#include "io/image/png/animation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "io/image/png/codec.hpp"

namespace clfit::io {
namespace {

// The fields of an fcTL chunk, by their offsets.
enum : std::size_t {
  size_field = 4,
  corner_field = 12,
  delay_field = 20,
  disposal_field = 24,
  blend_field = 25,
  control_bytes = 26
};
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

}  // namespace

std::string read_chunk(const StoredBytes& file, const PngChunkPlace& chunk) {
  std::string bytes = file.copy(chunk.offset - 4, chunk.size_bytes + 4);
  if (checksum_of(bytes) != number_in(file.copy(chunk.offset + chunk.size_bytes, 4)))
    refuse_damaged(file.place(), fmt::format("the checksum of its chunk {} is wrong", excerpt(chunk.type)));
  return bytes.erase(0, 4);
}

PngAnimation::PngAnimation(const StoredBytes& file, const std::vector<PngChunkPlace>& chunks,
                           const PageInfo& page)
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

void PngAnimation::add_frame(std::string control) {
  const auto extent = [&](std::size_t axis) {
    const std::uint64_t begin = number_in(control.substr(corner_field + 4 * axis, 4));
    return Interval{begin, begin + number_in(control.substr(size_field + 4 * axis, 4))};
  };
  if (control.size() != control_bytes || extent(0).end > page_.columns || extent(1).end > page_.rows)
    refuse_damaged(file_.place(),
                   fmt::format("its frame {} does not lie within the picture", frames_.size() + 1));
  Frame frame{.rows = extent(1), .columns = extent(0)};
  frame.control = std::move(control);
  frames_.push_back(std::move(frame));
}

std::string PngAnimation::delay_of(std::size_t frame) const {
  const std::string& control = frames_[frame].control;
  return control.empty() ? "" : control.substr(delay_field, 4);
}

std::string PngAnimation::as_png(const Frame& frame) const {
  const std::string header =
      number_bytes(frame.columns.size(), 4) + number_bytes(frame.rows.size(), 4) + header_.substr(8);
  std::string png = std::string(png_signature) + png_chunk("IHDR", header) + palette_chunks_;
  // An fdAT chunk is an IDAT chunk that starts with a sequence number.
  for (const PngChunkPlace& chunk : frame.data)
    png += png_chunk("IDAT", read_chunk(file_, chunk).erase(0, chunk.type == "fdAT" ? 4 : 0));
  return png + png_chunk("IEND", "");
}

void PngAnimation::draw_next() {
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
  const bool blends = page_.alpha != Alpha::none && !frame.control.empty() && frame.control[blend_field] != 0;
  const StoredBytes png(file_.place(), as_png(frame));
  const std::unique_ptr<PageDecoder> decoder = decode_png(png, png.size_bytes());
  restored_.assign(disposal == stays ? 0 : frame.rows.size() * row_bytes, std::byte{});
  std::vector<std::byte> decoded(row_bytes);
  const auto blend = page_.kind == TypeKind::u8 ? draw_over<std::uint8_t> : draw_over<std::uint16_t>;
  for (std::size_t row = 0; row < frame.rows.size(); ++row) {
    std::byte* const to = part_row(frame, row);
    if (disposal != stays && disposal != is_cleared) std::memcpy(&restored_[row * row_bytes], to, row_bytes);
    decoder->decode({row, row + 1}, blends ? decoded.data() : to);
    if (blends) blend(decoded.data(), frame.columns.size(), page_.channels, to);
  }
  ++drawn_count_;
}

const std::byte* PngAnimation::draw(std::size_t frame) {
  if (drawn_count_ == 0 || frame + 1 < drawn_count_) {
    require_memory(file_.place(), "a frame", page_.size_bytes());
    canvas_ = Pages(page_.size_bytes());
    restored_.clear();
    drawn_count_ = 0;
  }
  while (drawn_count_ <= frame) draw_next();
  return canvas_.as<std::byte>();
}

}  // namespace clfit::io
