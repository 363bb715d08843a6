#include "ops/blur/rows.hpp"

#include <algorithm>
#include <cstring>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/host/parallel.hpp"

namespace clfit::ops {
namespace {

template <class Task>
void for_rows_in_parallel(std::uint64_t rows, std::uint64_t row_bytes, const Task& task) {
  parallel_for_blocks({0, rows}, divide_up(4_MiB, row_bytes), [&](Interval block) {
    for (std::uint64_t row = block.begin; row < block.end; ++row) task(row);
  });
}

}  // namespace

void gather_window(const PageLayout& page, const HeldRows& held, const BlurStep& step, std::byte* to) {
  const BlurSpec& spec = page.spec;
  const Interval columns = step.source_columns;
  const std::uint64_t row_bytes = columns.size() * spec.pixel_bytes();
  const std::uint64_t before_edge = std::min(columns.end, spec.x.pixels) - columns.begin;
  const std::uint64_t first_column_bytes = columns.begin * page.converter.stored_pixel_bytes();
  const auto copy = [&](const std::byte* from, std::uint64_t pixel_count, std::byte* into) {
    if (page.converter.is_needed()) return page.converter.to_device(from, pixel_count, into);
    std::memcpy(into, from, pixel_count * spec.pixel_bytes());
  };
  for_rows_in_parallel(step.source_rows.size(), row_bytes, [&](std::uint64_t row) {
    const std::uint64_t held_row =
        (step.source_rows.begin + row + spec.y.pixels - held.first_row) % spec.y.pixels;
    const std::byte* from = held.start + held_row * held.pitch_bytes;
    copy(from + first_column_bytes, before_edge, to + row * row_bytes);
    copy(from, columns.size() - before_edge, to + row * row_bytes + before_edge * spec.pixel_bytes());
  });
}

std::span<const std::byte> stored_results(const PageLayout& page, const HeldRows& source, const Box& box,
                                          std::span<const std::byte> window, std::vector<std::byte>& buffer) {
  const PixelConverter& converter = page.converter;
  if (!converter.is_needed()) return window;
  const Interval rows = box[0];
  const Interval columns = box[1];
  const std::uint64_t window_row_bytes = columns.size() * page.spec.pixel_bytes();
  const std::uint64_t stored_row_bytes = columns.size() * converter.stored_pixel_bytes();
  buffer.resize(rows.size() * stored_row_bytes);
  for_rows_in_parallel(rows.size(), window_row_bytes, [&](std::uint64_t row) {
    const std::uint64_t source_offset_bytes = (rows.begin + row - source.first_row) * source.pitch_bytes +
                                              columns.begin * converter.stored_pixel_bytes();
    converter.from_device(window.data() + row * window_row_bytes,
                          converter.needs_source() ? source.start + source_offset_bytes : nullptr,
                          columns.size(), buffer.data() + row * stored_row_bytes);
  });
  return buffer;
}

bool RowBands::Band::holds(const Box& box) const {
  return page == page_of(box) && rows.begin <= box[0].begin && box[0].end <= rows.end;
}

void RowBands::advance_to(const PageLayout& page, std::size_t page_index, const Interval& rows) {
  if (std::exchange(source_.page, page_index) != page_index) source_.rows = {};
  if (rows == source_.rows) return;
  const std::uint64_t height = page.spec.y.pixels;
  const std::uint64_t row_bytes = page.stored_row_bytes();
  const std::uint64_t dropped =
      std::min((rows.begin + height - source_.rows.begin) % height, source_.rows.size());
  const std::uint64_t kept = std::min(source_.rows.size() - dropped, rows.size());
  std::vector<std::byte>& bytes = source_.bytes;
  bytes.erase(bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(dropped * row_bytes));
  bytes.resize(rows.size() * row_bytes);
  source_.rows = rows;
  for (std::uint64_t done = kept; done < rows.size();) {
    const std::uint64_t first = (rows.begin + done) % height;
    const std::uint64_t count = std::min(rows.size() - done, height - first);
    stream_.read(page_index, {first, first + count}, bytes.data() + done * row_bytes);
    done += count;
  }
}

void RowBands::produce(const PageLayout& page, const Box& box, const BlurStep& step,
                       std::span<std::byte> window) {
  const Interval rows = box[0];
  const BlurAxis& y = page.spec.y;
  const std::uint64_t row_bytes = page.stored_row_bytes();
  // The first band has no halo above it, so reserving for a full one spares the second a reallocation.
  source_.bytes.reserve(y.reach_of(rows.size()) * row_bytes);
  advance_to(page, page_of(box), y.halo_of(rows));
  gather_window(page, {source_.bytes.data(), source_.rows.begin, row_bytes}, step, window.data());

  const auto holds_box = [&](const Band& band) { return band.holds(box); };
  if (!page.converter.needs_source() || std::ranges::any_of(kept_sources_, holds_box)) return;
  const std::byte* first =
      source_.bytes.data() + (rows.begin + y.pixels - source_.rows.begin) % y.pixels * row_bytes;
  kept_sources_.push_back({source_.page, rows, {first, first + rows.size() * row_bytes}});
}

void RowBands::write(const PageLayout& page, std::span<const std::byte> rows) {
  stream_.write(rows);
  written_rows_ += rows.size() / page.stored_row_bytes();
  if (written_rows_ == page.spec.y.pixels) {
    ++written_pages_;
    written_rows_ = 0;
  }
  std::erase_if(kept_sources_, [&](const Band& band) {
    return band.page < written_pages_ || (band.page == written_pages_ && band.rows.end <= written_rows_);
  });
}

void RowBands::write_complete_rows() {
  while (waiting_by_page_.contains(written_pages_)) {
    const std::size_t page_index = written_pages_;
    auto& [page, bytes, pixels] = waiting_by_page_[page_index];
    const auto incomplete = std::ranges::find_if(
        pixels, [columns = page->spec.x.pixels](std::uint64_t count) { return count < columns; });
    const auto complete_bytes =
        (incomplete - pixels.begin()) * static_cast<std::ptrdiff_t>(page->stored_row_bytes());
    if (complete_bytes == 0) return;
    write(*page, std::span(bytes).first(complete_bytes));
    bytes.erase(bytes.begin(), bytes.begin() + complete_bytes);
    pixels.erase(pixels.begin(), incomplete);
    if (written_pages_ != page_index) waiting_by_page_.erase(page_index);
  }
}

void RowBands::consume(const PageLayout& page, const Box& box, std::span<const std::byte> window) {
  const auto& [rows, columns, unused] = box;
  const std::size_t page_index = page_of(box);
  const std::uint64_t row_bytes = page.stored_row_bytes();
  HeldRows source;
  if (page.converter.needs_source()) {
    const auto band = std::ranges::find_if(kept_sources_, [&](const Band& kept) { return kept.holds(box); });
    if (band == kept_sources_.end())
      fail(FindingId::internal_error, "a blur's result came before its source.", "");
    source = {band->bytes.data(), band->rows.begin, row_bytes};
  }
  const std::span<const std::byte> results = stored_results(page, source, box, window, converted_);

  if (page_index == written_pages_ && rows.begin == written_rows_ && columns.size() == page.spec.x.pixels &&
      !waiting_by_page_.contains(page_index)) {
    write(page, results);
    return write_complete_rows();
  }
  const std::uint64_t first_row = page_index == written_pages_ ? written_rows_ : 0;
  WaitingRows& waiting = waiting_by_page_[page_index];
  waiting.page = &page;
  waiting.pixels.resize(std::max(waiting.pixels.size(), rows.end - first_row));
  waiting.bytes.resize(waiting.pixels.size() * row_bytes);
  const std::uint64_t pixel_bytes = page.converter.stored_pixel_bytes();
  const std::uint64_t tile_row_bytes = columns.size() * pixel_bytes;
  for (std::uint64_t row = 0; row < rows.size(); ++row) {
    const std::uint64_t held_row = rows.begin + row - first_row;
    std::memcpy(waiting.bytes.data() + held_row * row_bytes + columns.begin * pixel_bytes,
                results.data() + row * tile_row_bytes, tile_row_bytes);
    waiting.pixels[held_row] += columns.size();
  }
  write_complete_rows();
}

}  // namespace clfit::ops
