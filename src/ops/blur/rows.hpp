// The host's side of a blur whose windows cannot be copied straight from or to an array.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <vector>

#include "ops/blur/pixels.hpp"
#include "ops/blur/plan.hpp"
#include "ops/blur/stack.hpp"

namespace clfit::ops {

/// A page format as the host stores it and as the planner sees it. The planner counts converted pixels.
struct PageLayout {
  PixelConverter converter;
  BlurSpec spec;

  [[nodiscard]] std::uint64_t stored_row_bytes() const {
    return spec.x.pixels * converter.stored_pixel_bytes();
  }
};

/// Some whole rows of an image, the first of them at `start`. They may wrap from the last row to row 0.
struct HeldRows {
  const std::byte* start = nullptr;
  std::uint64_t first_row = 0;
  std::uint64_t pitch_bytes = 0;
};

/// Packs the pixels that a step reads, as the device takes them.
void gather_window(const PageLayout& page, const HeldRows& held, const BlurStep& step, std::byte* to);

/// A step's results as stored pixels: `window` itself, or `buffer` if they had to be converted. `source` is
/// read only if the page's converter needs it.
std::span<const std::byte> stored_results(const PageLayout& page, const HeldRows& source, const Box& box,
                                          std::span<const std::byte> window, std::vector<std::byte>& buffer);

/// Holds the rows of a stream that the present strip, or row of tiles, reads and writes.
class RowBands {
 public:
  explicit RowBands(RowStream stream);

  void produce(const PageLayout& page, const Box& box, const BlurStep& step, std::span<std::byte> window);
  /// Writes the results to the stream, or holds them until all the pixels before them have arrived.
  void consume(const PageLayout& page, const Box& box, std::span<const std::byte> window);

 private:
  struct Band {
    [[nodiscard]] bool holds(const Box& box) const;

    std::size_t page = 0;
    Interval rows;
    std::vector<std::byte> bytes;
  };

  /// The unwritten rows of a page, and how many pixels of each have arrived.
  struct WaitingRows {
    const PageLayout* page = nullptr;
    std::vector<std::byte> bytes;
    std::vector<std::uint64_t> pixels;
  };

  /// Keeps the rows that the old band and the new one share, and reads the others.
  void advance_to(const PageLayout& page, std::size_t page_index, const Interval& rows);
  void write(const PageLayout& page, std::span<const std::byte> rows);
  void write_complete_rows();

  RowStream stream_;
  Band source_;
  /// Copies of the source rows whose results are still to come. They are kept only if the converter reads
  /// them.
  std::deque<Band> kept_sources_;
  std::vector<std::byte> converted_;
  std::size_t written_pages_ = 0;
  std::uint64_t written_rows_ = 0;  ///< The rows written so far of the first unfinished page.
  std::map<std::size_t, WaitingRows> waiting_by_page_;
};

}  // namespace clfit::ops
