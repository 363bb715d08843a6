// The host's side of a blur: where its pages are, and packing windows that cannot be copied straight.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "base/view_checks.hpp"
#include "ops/blur/pixels.hpp"
#include "ops/blur/plan.hpp"

namespace clfit::ops {

struct PageFormat {
  std::size_t rows = 0;
  std::size_t columns = 0;
  PixelFormat pixels;
  SeparableFilter filter;
};

/// Pages that are alike share a format, so that its tiles are chosen and its kernels are made once.
struct ImageStack {
  std::vector<PageFormat> formats;
  /// Each page's index in `formats`. There is at least one page.
  std::vector<std::size_t> pages;
};

/// A stack whose pages follow one another in an array. Only a single page may be on a device or have gaps
/// between its rows; a stride of zero means that there are none.
struct StackArray {
  detail::Storage storage;
  ImagePlacement placement;
};

/// Returns a stack without gaps in host memory. It shares the array's owner.
inline StackArray in_host(const ConstArrayView& array) { return {storage_of_view(array)}; }

/// A stack that arrives and leaves as whole rows without gaps.
struct RowStream {
  /// Is asked for each row once and in order, with two exceptions. A border that wraps needs the last rows
  /// first and the first rows last, and slices that are planned again after a failure read their rows again.
  std::function<void(std::size_t page, const Interval& rows, std::byte* to)> read;
  /// Gets every row of every page once, in order.
  std::function<void(std::span<const std::byte> rows)> write;
};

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
  explicit RowBands(RowStream stream) : stream_(std::move(stream)) {}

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
