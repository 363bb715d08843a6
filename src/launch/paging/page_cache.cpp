#include "launch/paging/page_cache.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "device/transfer.hpp"
#include "frontend/rewrite/rewrite.hpp"
#include "plan/inferred/frames.hpp"

namespace clfit::launch {

using frontend::PageEntry;
using Lane = TraceSpan::Lane;

unsigned frame_shift_of(const plan::PageFrames& frames) {
  return std::countr_zero(std::bit_ceil(frames.per_buffer));
}

PageCache::PageCache(const plan::PageFrames& frames, Transfers& transfers, const Allocate& allocate)
    : shape_(frames), transfers_(transfers), frames_(frames.count) {
  for (std::uint64_t first = 0; first < frames.count; first += frames.per_buffer) {
    buffers_.push_back(allocate(std::min(frames.per_buffer, frames.count - first) * frames.page_bytes));
    handles_.push_back(buffers_.back()->handle());
  }
}

cl_mem PageCache::add_array(std::string_view name, std::span<std::byte> host, bool is_written,
                            const Allocate& allocate) {
  const std::uint64_t table_bytes = plan::page_table_bytes(host.size(), shape_.page_bytes);
  const std::uint64_t entry_count = table_bytes / sizeof(std::uint32_t);
  arrays_.push_back({name,
                     host,
                     is_written,
                     allocate(table_bytes),
                     std::vector<std::uint32_t>(entry_count),
                     {0, entry_count}});
  return arrays_.back().table->handle();
}

PageCache::Frame* PageCache::frame_of(const Page& page) {
  const std::uint32_t number = entry_of(page) & PageEntry::frame_bits;
  if (number == 0) return nullptr;
  const unsigned shift = frame_shift_of(shape_);
  return &frames_[((number - 1) >> shift) * shape_.per_buffer + ((number - 1) & ((1U << shift) - 1))];
}

void PageCache::set_entry(const Page& page, std::uint32_t entry) {
  entry_of(page) = entry;
  Interval& changed = arrays_[page.array].changed;
  changed = changed.empty()
                ? Interval{page.index, page.index + 1}
                : Interval{std::min(changed.begin, page.index), std::max(changed.end, page.index + 1)};
}

void PageCache::move_page(Lane lane, std::uint64_t frame) {
  const Page& page = frames_[frame].page;
  PagedArray& array = arrays_[page.array];
  const std::span<std::byte> rest = array.host.subspan(page.index * shape_.page_bytes);
  const std::span<std::byte> host = rest.first(std::min(rest.size(), shape_.page_bytes));
  transfers_.add(lane, array.name, host, handles_[frame / shape_.per_buffer],
                 frame % shape_.per_buffer * shape_.page_bytes);
  if (lane == Lane::upload) array.brought_bytes += host.size();
}

void PageCache::read_marks(bool of_all_arrays) {
  for (PagedArray& array : arrays_) {
    if (!(array.is_written || of_all_arrays) || !std::exchange(array.may_be_marked, false)) continue;
    transfers_.add(Lane::download, array.name, std::as_writable_bytes(std::span(array.entries)),
                   array.table->handle(), 0);
  }
  transfers_.finish();
}

void PageCache::load(std::span<const Page> pages, bool pins) {
  if (pages.empty()) return;
  read_marks(false);
  std::vector<std::uint64_t> taken;
  taken.reserve(pages.size());
  for (; taken.size() < pages.size(); next_frame_ = (next_frame_ + 1) % frames_.size()) {
    const Frame& frame = frames_[next_frame_];
    if (frame.pinned_in == slice_) continue;
    taken.push_back(next_frame_);
    if (!frame.is_used) continue;
    if ((entry_of(frame.page) & PageEntry::written) != 0) move_page(Lane::download, next_frame_);
    set_entry(frame.page, 0);
  }
  for (std::size_t index = 0; index < pages.size(); ++index) {
    const std::uint64_t frame = taken[index];
    frames_[frame] = {pages[index], true, pins ? slice_ : 0, slice_};
    const std::uint64_t number =
        (frame / shape_.per_buffer << frame_shift_of(shape_)) + frame % shape_.per_buffer;
    set_entry(pages[index], static_cast<std::uint32_t>(number + 1));
    move_page(Lane::upload, frame);
  }
  if (pins) pinned_count_ += pages.size();
  transfers_.finish();
}

void PageCache::bring_all(const std::vector<bool>& starts_as_zeros) {
  exec::Launcher& launcher = transfers_.launcher();
  if (std::ranges::count(starts_as_zeros, true) > 0) {
    for (const memory::SharedBuffer& buffer : buffers_)
      launcher.add({device::fill_with_zeros(launcher.device().upload_queue, buffer->handle(),
                                            {0, buffer->size_bytes()}),
                    Lane::upload, "pages"});
  }
  for (std::size_t array = 0; array < arrays_.size(); ++array) {
    for (Page page{array, 0}; page.index * shape_.page_bytes < arrays_[array].host.size();
         ++page.index, ++next_frame_) {
      frames_[next_frame_] = {page, true};
      const std::uint64_t number =
          (next_frame_ / shape_.per_buffer << frame_shift_of(shape_)) + next_frame_ % shape_.per_buffer;
      // With the mark there already, no guard needs to set it.
      set_entry(page, static_cast<std::uint32_t>(number + 1) |
                          (arrays_[array].is_written ? PageEntry::written : 0));
      if (!starts_as_zeros[array]) move_page(Lane::upload, next_frame_);
    }
  }
  transfers_.finish();
}

bool PageCache::bring(std::span<const Page> pages, std::uint64_t most_pinned) {
  std::vector<Page> absent;
  std::vector<Frame*> present;
  for (const Page& page : pages) {
    Frame* frame = frame_of(page);
    if (frame == nullptr) absent.push_back(page);
    if (frame != nullptr && frame->pinned_in != slice_) present.push_back(frame);
  }
  if (pinned_count_ + present.size() + absent.size() > most_pinned) return false;
  for (Frame* frame : present) frame->pinned_in = slice_;
  pinned_count_ += present.size();
  load(absent, true);
  return true;
}

bool PageCache::bring_following(std::span<const Page> pages, std::uint64_t stride_pages) {
  const std::uint64_t most_pages = (frames_.size() - pinned_count_) / 2;
  std::vector<Page> following;
  for (const Page& page : pages) {
    const std::uint64_t page_count = divide_up(arrays_[page.array].host.size(), shape_.page_bytes);
    const auto is_from_this_slice = [&](std::uint64_t back_pages) {
      const Frame* frame =
          back_pages <= page.index ? frame_of({page.array, page.index - back_pages}) : nullptr;
      return frame != nullptr && frame->brought_in == slice_;
    };
    // Two pages may be that far apart by chance, so a series has at least three.
    for (std::uint64_t distance = stride_pages;
         page.index + distance < page_count && following.size() < most_pages; distance += stride_pages) {
      const Page next{page.array, page.index + distance};
      if (frame_of(next) != nullptr || !is_from_this_slice(distance) ||
          !is_from_this_slice(distance + stride_pages))
        break;
      following.push_back(next);
    }
  }
  load(following, false);
  return !following.empty();
}

void PageCache::unpin_all() {
  ++slice_;
  pinned_count_ = 0;
}

void PageCache::prepare_launch() {
  for (PagedArray& array : arrays_) {
    const Interval changed = std::exchange(array.changed, {});
    transfers_.add(Lane::upload, array.name,
                   std::as_writable_bytes(std::span(array.entries).subspan(changed.begin, changed.size())),
                   array.table->handle(), changed.begin * sizeof(std::uint32_t));
    array.may_be_marked = !shape_.hold_all_pages;
  }
  transfers_.finish();
}

std::vector<PageCache::Page> PageCache::take_wanted() {
  read_marks(true);
  std::vector<Page> wanted;
  for (std::size_t array = 0; array < arrays_.size(); ++array) {
    const std::vector<std::uint32_t>& entries = arrays_[array].entries;
    for (std::uint64_t index = 0; index < entries.size(); ++index) {
      if ((entries[index] & PageEntry::wanted) != 0) set_entry(wanted.emplace_back(Page{array, index}), 0);
    }
  }
  return wanted;
}

void PageCache::move_written(Lane lane) {
  if (std::ranges::none_of(arrays_, &PagedArray::is_written)) return;
  read_marks(false);
  for (std::uint64_t frame = 0; frame < frames_.size() && frames_[frame].is_used; ++frame) {
    const Page& page = frames_[frame].page;
    if ((entry_of(page) & PageEntry::written) == 0) continue;
    move_page(lane, frame);
    if (!shape_.hold_all_pages) set_entry(page, entry_of(page) & ~PageEntry::written);
  }
  transfers_.finish();
}

void PageCache::write_back() { move_written(Lane::download); }

void PageCache::restore() { move_written(Lane::upload); }

}  // namespace clfit::launch
