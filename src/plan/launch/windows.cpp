#include "plan/launch/windows.hpp"

#include <algorithm>

#include "model/index.hpp"

namespace clfit::plan {

using detail::Term;

void for_each_offset(const Subscript& subscript, const std::function<void(const Term&)>& visit) {
  const auto has_table_of = [](const std::optional<Index>& bound, const Term& entry) {
    return bound && std::any_of(bound->terms().begin(), bound->terms().end(), [&](const Term& term) {
             return term.kind == Term::Kind::entry && term.table == entry.table;
           });
  };
  bool ends_at_other_table = false;
  Subscript begin;
  begin.begin = subscript.begin;
  std::vector<detail::Table> begin_tables;
  for_each_term({&begin, 1}, [&](const Term& term) {
    if (term.kind != Term::Kind::entry) return;
    begin_tables.push_back(term.table);
    ends_at_other_table |= has_table_of(subscript.begin, term) && !has_table_of(subscript.end, term);
  });
  for_each_term({&subscript, 1}, [&](const Term& term) {
    if (term.kind == Term::Kind::entry &&
        (ends_at_other_table || std::count(begin_tables.begin(), begin_tables.end(), term.table) > 0))
      visit(term);
  });
}

KernelWindows::KernelWindows(const LaunchSpec& job, const Budget& budget)
    : job_(job), budget_(budget), hulls_(job) {
  for (const KernelArray& array : job.arrays) {
    Layout& layout = layouts_.emplace_back();
    layout.stride_bytes.assign(array.shape.size(), array.element_bytes);
    for (std::size_t axis = array.shape.size(); axis-- > 1;) {
      layout.stride_bytes[axis - 1] = layout.stride_bytes[axis] * array.shape[axis];
    }
    for (const Subscript& subscript : array.window)
      layout.axis_dimensions.push_back(dimensions_used({&subscript, 1}));
    layout.dimensions = dimensions_used(array.window);
  }
  for (std::size_t d = 0; d < job.dimensions; ++d) {
    if (job.rebased && (job.is_told_extent[d] || job.offset[d] > 0)) narrowed_ |= 1U << d;
  }
}

bool KernelWindows::takes_whole_axis(std::size_t array, std::size_t axis, unsigned cut) const {
  if (axis >= job_.arrays[array].window.size()) return true;
  // Whole rows move in one piece, and keep the length that a rebased kernel expects of them.
  const bool prefers_whole =
      job_.rebased || (is_downloaded(job_.arrays[array].access) && job_.margin_bytes == 0);
  return axis > 0 && prefers_whole && (layouts_[array].axis_dimensions[axis] & (cut | narrowed_)) == 0;
}

std::int64_t KernelWindows::table_base(const detail::Table& table, const IdBounds& ids) const {
  // The two bounds of an axis may use two tables, which must move together.
  for (const KernelArray& array : job_.arrays) {
    for (const Subscript& subscript : array.window) {
      bool uses_table = false;
      std::optional<std::int64_t> lowest;
      for_each_offset(subscript, [&](const Term& term) {
        uses_table |= term.table == table;
        lowest = std::min(lowest.value_or(INT64_MAX), hulls_.of(term, ids).low);
      });
      if (uses_table) return *lowest;
    }
  }
  return 0;
}

std::int64_t KernelWindows::origin_of(const Subscript& subscript, const IdBounds& ids) const {
  if (!subscript.begin) return 0;
  std::int64_t origin = 0;
  for (const Term& term : subscript.begin->terms()) {
    const bool is_entry = term.kind == Term::Kind::entry;
    const std::int64_t moved =
        is_entry ? table_base(term.table, ids) : hulls_.of(term, ids).low - hulls_.of(term, IdBounds()).low;
    origin = add_scaled(origin, moved, term.factor);
  }
  return origin;
}

void KernelWindows::find_box(std::size_t array, const IdBounds& ids, unsigned cut,
                             std::vector<Interval>& box) const {
  const KernelArray& described = job_.arrays[array];
  box.resize(described.shape.size());
  for (std::size_t axis = 0; axis < box.size(); ++axis) {
    box[axis] = {0, described.shape[axis]};
    if (takes_whole_axis(array, axis, cut)) continue;
    const auto clipped = [&](std::int64_t position) {
      return std::min<std::uint64_t>(std::max<std::int64_t>(position, 0), described.shape[axis]);
    };
    const Subscript& subscript = described.window[axis];
    if (subscript.begin) {
      box[axis].begin = clipped(job_.rebased && axis > 0 ? origin_of(subscript, ids)
                                                         : hulls_.of(*subscript.begin, ids).low);
    }
    if (subscript.end)
      box[axis].end = std::max(box[axis].begin, clipped(hulls_.of(*subscript.end, ids).high));
  }
}

std::uint64_t KernelWindows::buffer_bytes(std::size_t array, std::uint64_t bytes) const {
  const KernelArray& described = job_.arrays[array];
  if (described.on_device) return 0;
  const bool has_margins = is_downloaded(described.access) || !is_whole(described.window);
  // Even an empty window gets a buffer: not every driver takes a null one.
  return budget_.padded(
      saturating_add(std::max<std::uint64_t>(bytes, 1), has_margins ? 2 * job_.margin_bytes : 0));
}

std::optional<Window> KernelWindows::window_of(std::size_t array, const IdBounds& ids,
                                               std::span<const Interval> box) const {
  const KernelArray& described = job_.arrays[array];
  const std::vector<std::uint64_t>& stride_bytes = layouts_[array].stride_bytes;
  Region region{.row_bytes = described.element_bytes};
  std::uint64_t span_bytes = described.element_bytes;
  bool is_rectangular = true;
  for (std::size_t axis = box.size(); axis-- > 0;) {
    if (box[axis].empty()) return Window{.device_bytes = buffer_bytes(array, 0)};
    is_rectangular = is_rectangular && region.can_repeat(box[axis].size(), stride_bytes[axis]);
    region = region.repeated(box[axis].size(), stride_bytes[axis]);
    region.offset_bytes += box[axis].begin * stride_bytes[axis];
    span_bytes += (box[axis].size() - 1) * stride_bytes[axis];
  }
  if (job_.rebased) {
    if (!is_rectangular) return std::nullopt;
    // A window such as out[x+1] starts after the position that the kernel calls 0.
    const std::uint64_t origin =
        described.window.empty() ? 0 : std::max<std::int64_t>(origin_of(described.window[0], ids), 0);
    const std::uint64_t lead_bytes =
        box.empty() ? 0
                    : (box[0].begin - std::min(origin, box[0].begin)) * (region.size_bytes() / box[0].size());
    return Window{region, buffer_bytes(array, lead_bytes + region.size_bytes()), lead_bytes};
  }
  // With true ids the gaps are on the device anyway, so an input moves in one piece with them.
  if (!is_rectangular && is_downloaded(described.access)) return std::nullopt;
  if (!is_rectangular || (!is_downloaded(described.access) && job_.margin_bytes == 0))
    region = {region.offset_bytes, span_bytes};
  const std::uint64_t lead_bytes =
      region.offset_bytes % described.start_multiple_bytes.value_or(budget_.alignment_bytes);
  return Window{region, buffer_bytes(array, lead_bytes + span_bytes), lead_bytes};
}

std::uint64_t KernelWindows::most_bytes(std::size_t array, const Extents& tile, unsigned cut) const {
  const KernelArray& described = job_.arrays[array];
  std::vector<Interval> box;
  if ((layouts_[array].dimensions & cut) == 0) {
    const IdBounds ids(job_, job_.ids());
    find_box(array, ids, cut, box);
    return window_of(array, ids, box).value_or(Window{.device_bytes = unlimited}).device_bytes;
  }
  std::uint64_t packed_bytes = described.element_bytes;
  std::uint64_t span_bytes = described.element_bytes;
  for (std::size_t axis = 0; axis < described.shape.size(); ++axis) {
    std::uint64_t extent = described.shape[axis];
    if (!takes_whole_axis(array, axis, cut) && described.window[axis].begin && described.window[axis].end) {
      const Subscript& subscript = described.window[axis];
      // Before clipping, a window is widest at some corner of the range, give or take its roundings.
      std::uint64_t widest = 0;
      for (unsigned corner = 0; corner < 1U << job_.dimensions; ++corner) {
        Box ids = job_.ids();
        for (std::size_t d = 0; d < job_.dimensions; ++d) {
          if ((corner >> d & 1U) != 0) ids[d].begin += round_down(job_.global[d] - tile[d], job_.local[d]);
          ids[d].end = ids[d].begin + tile[d];
        }
        const IdBounds bounds(job_, ids);
        const std::int64_t first =
            job_.rebased ? origin_of(subscript, bounds) : hulls_.of(*subscript.begin, bounds).low;
        widest = std::max<std::uint64_t>(
            widest, std::max<std::int64_t>(hulls_.of(*subscript.end, bounds).high - first, 0));
      }
      for (const Term& term : subscript.end->terms()) {
        if (term.kind == Term::Kind::quotient) widest = saturating_add(widest, std::abs(term.factor));
      }
      extent = std::min(extent, widest);
    }
    packed_bytes *= extent;
    span_bytes += (std::max<std::uint64_t>(extent, 1) - 1) * layouts_[array].stride_bytes[axis];
  }
  const std::uint64_t multiple_bytes = described.start_multiple_bytes.value_or(budget_.alignment_bytes);
  return buffer_bytes(array, job_.rebased ? packed_bytes : multiple_bytes - 1 + span_bytes);
}

}  // namespace clfit::plan
