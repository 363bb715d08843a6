// Which pages of a launch's paged arrays are on the device, and the tables that tell its guards.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "launch/paging/transfers.hpp"
#include "memory/buffer_pool.hpp"
#include "plan/inferred/spec.hpp"

namespace clfit::launch {

using Allocate = std::function<memory::SharedBuffer(std::uint64_t size_bytes)>;

/// The pages that the present slice has asked for are pinned. Others are evicted in the order in which they
/// came, and written back if the kernel has marked them.
class PageCache {
 public:
  struct Page {
    std::size_t array = 0;  ///< It counts the arrays in the order of add_array().
    std::uint64_t index = 0;
  };

  /// `transfers` must outlive this.
  PageCache(const plan::PageFrames& frames, Transfers& transfers, const Allocate& allocate);

  /// `name` and `host` must outlive this. Returns the array's page table.
  cl_mem add_array(std::string_view name, std::span<std::byte> host, bool is_written,
                   const Allocate& allocate);
  [[nodiscard]] std::span<const cl_mem> buffers() const { return handles_; }
  [[nodiscard]] std::uint64_t pinned_count() const { return pinned_count_; }
  [[nodiscard]] std::uint64_t brought_bytes(std::size_t array) const { return arrays_[array].brought_bytes; }

  /// Brings every page, if there are frames for all. The arrays that `starts_as_zeros` are not uploaded.
  void bring_all(const std::vector<bool>& starts_as_zeros);
  /// Pins the pages and brings those that are absent, or does nothing and returns false if that would pin
  /// more than `most_pinned`. The pages are distinct.
  bool bring(std::span<const Page> pages, std::uint64_t most_pinned);
  /// Where one of these pages continues a series of pages that the slice has brought, `stride_pages` apart,
  /// this brings as many again from after it, without pinning them. Returns whether there were any.
  bool bring_following(std::span<const Page> pages, std::uint64_t stride_pages);
  void unpin_all();

  /// Makes the device's tables current.
  void prepare_launch();
  /// Returns the pages that the last launch found absent, in order.
  std::vector<Page> take_wanted();
  /// Downloads the pages that have been written.
  void write_back();
  /// Uploads those pages again, which undoes all writes since the last write_back().
  void restore();

 private:
  struct PagedArray {
    std::string_view name;
    std::span<std::byte> host;
    bool is_written = false;
    memory::SharedBuffer table;
    std::vector<std::uint32_t> entries;
    /// These entries differ from the device's.
    Interval changed;
    /// A launch may have marked entries on the device.
    bool may_be_marked = false;
    std::uint64_t brought_bytes = 0;
  };
  struct Frame {
    Page page;
    bool is_used = false;
    /// These are values of `slice_`.
    std::uint64_t pinned_in = 0;
    std::uint64_t brought_in = 0;
  };

  [[nodiscard]] std::uint32_t& entry_of(const Page& page) { return arrays_[page.array].entries[page.index]; }
  /// Returns null if the page is absent.
  Frame* frame_of(const Page& page);
  void set_entry(const Page& page, std::uint32_t entry);
  void read_marks(bool of_all_arrays);
  void move_page(TraceSpan::Lane lane, std::uint64_t frame);
  void move_written(TraceSpan::Lane lane);
  /// Gives each page a frame that is not pinned, and uploads it.
  void load(std::span<const Page> pages, bool pins);

  plan::PageFrames shape_;
  Transfers& transfers_;
  std::vector<memory::SharedBuffer> buffers_;
  std::vector<cl_mem> handles_;
  std::vector<PagedArray> arrays_;
  std::vector<Frame> frames_;
  std::uint64_t next_frame_ = 0;
  std::uint64_t slice_ = 1;
  std::uint64_t pinned_count_ = 0;
};

/// A frame's number in a page table has its buffer from this bit on.
unsigned frame_shift_of(const plan::PageFrames& frames);

}  // namespace clfit::launch
