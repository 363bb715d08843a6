#include "plan/launch/windows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "model/index.hpp"

namespace clfit::plan {

using detail::Term;

namespace {

/// Widens the granules so that every rounded-down quotient in `index` steps only between slices.
void respect_divisors(const LaunchSpec& spec, const Index& index, std::uint64_t divisor, Extents& granule) {
  for (const Term& term : terms_of(index)) {
    const std::uint64_t period =
        divisor / std::gcd(divisor, static_cast<std::uint64_t>(std::abs(term.factor)));
    if (term.kind == Term::Kind::id) {
      const std::size_t d = term.id.dimension;
      const std::uint64_t items = saturating_multiply(period, term.id.of_group ? spec.local[d] : 1);
      granule[d] = saturating_multiply(granule[d] / std::gcd(granule[d], items), items);
    } else {
      respect_divisors(spec, *term.inner,
                       term.kind == Term::Kind::quotient ? saturating_multiply(period, term.divisor) : 1,
                       granule);
    }
  }
}

unsigned dimensions_in(const std::optional<Index>& index) {
  const Subscript alone = index ? between(*index, 0) : Subscript();
  return dimensions_used({&alone, 1});
}

/// Says why a kernel whose ids start at zero would index this window wrongly, or returns an empty string.
std::string obstacle_to_rebasing(const Subscript& subscript, const Extents& lead_ids) {
  if (dimensions_in(subscript.begin) != dimensions_in(subscript.end))
    return "has a bound that does not move with the ids";
  bool runs_backwards = false;
  std::int64_t first = subscript.begin ? subscript.begin->constant() : 0;
  for (const Term& term : subscript.begin ? terms_of(*subscript.begin) : std::vector<Term>()) {
    if (term.kind == Term::Kind::id && !term.id.of_group)
      first = add_scaled(first, static_cast<std::int64_t>(lead_ids.at(term.id.dimension)), term.factor);
  }
  bool reaches_back = first < 0;
  for_each_term({&subscript, 1}, [&](const Term& term) {
    runs_backwards |= term.factor < 0;
    reaches_back |= term.inner && term.inner->constant() < 0;
  });
  return runs_backwards ? "runs backwards" : reaches_back ? "reaches back before the slice's first id" : "";
}

void forbid_unsafe_rebasing(const LaunchSpec& spec, std::array<std::string, 3>& uncuttable) {
  for (const KernelArray& array : spec.arrays) {
    for (const Subscript& subscript : array.window) {
      const unsigned used = dimensions_used({&subscript, 1});
      const std::string obstacle = array.on_device ? "is of a device array, which cannot start at the slice"
                                                   : obstacle_to_rebasing(subscript, spec.lead_ids);
      for (std::size_t d = 0; d < spec.dimensions && !obstacle.empty(); ++d) {
        if ((used >> d & 1U) == 0) continue;
        uncuttable[d] = fmt::format("the window {} {}, and in rebased mode each slice's ids start at zero",
                                    describe_window(array.name, array.window), obstacle);
      }
    }
  }
}

}  // namespace

std::array<std::string, 3> set_cut_rules(const LaunchSpec& spec, RangeSpec& range) {
  std::array<std::string, 3> uncuttable = spec.uncuttable;
  if (spec.rebased) forbid_unsafe_rebasing(spec, uncuttable);
  Extents fine;
  for (std::size_t d = 0; d < 3; ++d) fine[d] = std::max<std::uint64_t>(spec.lead_ids[d], 1);
  for (const KernelArray& array : spec.arrays) {
    for (const Subscript& subscript : array.window) {
      const bool needs_exact_steps = spec.rebased || is_downloaded(array.access);
      if (subscript.begin && needs_exact_steps) respect_divisors(spec, *subscript.begin, 1, fine);
    }
    for_each_term(array.window, [&](const Term& term) {
      if (term.kind != Term::Kind::entry) return;
      for (std::size_t d = 0; d < spec.dimensions; ++d) {
        if ((dimensions_in(*term.inner) >> d & 1U) != 0)
          range.ragged_dimension = std::max(d, range.ragged_dimension.value_or(0));
      }
    });
  }
  for (std::size_t d = 0; d < spec.dimensions; ++d) {
    std::uint64_t& granule = fine[d];
    if (spec.rebased && spec.offset[d] > 0 && (!uncuttable[d].empty() || spec.offset[d] % granule != 0)) {
      refuse(FindingId::bad_window,
             fmt::format("the range starts at {} = {}, but {}.", dimension_names.at(d), spec.offset[d],
                         uncuttable[d].empty()
                             ? fmt::format("a rebased slice must start at a multiple of {}", granule)
                             : uncuttable[d]),
             "leave the offset out, or run the kernel from source with true ids.");
    }
    if (!uncuttable[d].empty()) granule = spec.global[d];
    range.granule[d] = saturating_multiply(granule / std::gcd(granule, spec.local[d]), spec.local[d]);
    // The ids of a rebased kernel may well be ints.
    if (spec.rebased && spec.global[d] >> 31U != 0) range.longest[d] = std::uint64_t{1} << 30U;
  }
  if (!spec.may_split_groups) return uncuttable;
  range.fine_granule = fine;
  // Verification finds errors only at cuts, so it cuts even a range of one work-group.
  if (spec.margin_bytes > 0) range.granule = fine;
  return uncuttable;
}

void for_each_offset(const Subscript& subscript, const std::function<void(const Term&)>& visit) {
  const auto has_table_of = [](const std::optional<Index>& bound, const Term& entry) {
    return bound && std::ranges::any_of(terms_of(*bound), [&](const Term& term) {
             return term.kind == Term::Kind::entry && term.table == entry.table;
           });
  };
  bool ends_at_other_table = false;
  Subscript begin;
  begin.begin = subscript.begin;
  std::vector<detail::OffsetTable> begin_tables;
  for_each_term({&begin, 1}, [&](const Term& term) {
    if (term.kind != Term::Kind::entry) return;
    begin_tables.push_back(term.table);
    ends_at_other_table |= has_table_of(subscript.begin, term) && !has_table_of(subscript.end, term);
  });
  for_each_term({&subscript, 1}, [&](const Term& term) {
    if (term.kind == Term::Kind::entry &&
        (ends_at_other_table || std::ranges::count(begin_tables, term.table) > 0))
      visit(term);
  });
}

std::int64_t KernelWindows::table_base(const detail::OffsetTable& table, const IdBounds& ids) const {
  // The two bounds of an axis may use two tables, which must move together.
  for (const KernelArray& array : spec_.arrays) {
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
  for (const Term& term : terms_of(*subscript.begin)) {
    const bool is_entry = term.kind == Term::Kind::entry;
    const std::int64_t moved =
        is_entry ? table_base(term.table, ids) : hulls_.of(term, ids).low - hulls_.of(term, IdBounds()).low;
    origin = add_scaled(origin, moved - (term.kind == Term::Kind::id ? ids.rebased_first(term.id) : 0),
                        term.factor);
  }
  return origin;
}

class KernelWindows::Summary : public BlockSummary {
 public:
  Summary(const KernelWindows& windows, const KernelArray& array)
      : BlockSummary(array.access, array.element_bytes, layout_of(array)),
        windows_(windows),
        spec_(windows.spec_),
        array_(array) {}

  /// A window such as out[x+1] starts after the position that a rebased kernel calls 0.
  [[nodiscard]] Reach find_reach(const Box& box) const override {
    const std::span<const Interval> block = block_of(box);
    Reach reach{runs_of(block), span_of(block)};
    if (!spec_.rebased || array_.window.empty() || block.empty() || reach.span.row_bytes == 0) return reach;
    const std::uint64_t origin =
        std::max<std::int64_t>(windows_.origin_of(array_.window[0], IdBounds(spec_, box)), 0);
    reach.lead_bytes = (block[0].begin - std::min(origin, block[0].begin)) * size_bytes(block.subspan(1));
    return reach;
  }

  void find_block(const Box& box, std::span<Interval> block) const override {
    const IdBounds ids(spec_, box);
    for (std::size_t axis = 0; axis < block.size(); ++axis) {
      block[axis] = {0, array_.shape[axis]};
      if (takes_whole_axis(axis, sides_of(box))) continue;
      const auto clipped = [&](std::int64_t position) {
        return std::min<std::uint64_t>(std::max<std::int64_t>(position, 0), array_.shape[axis]);
      };
      const Subscript& subscript = array_.window[axis];
      if (subscript.begin) block[axis].begin = clipped(begin_of(subscript, ids, spec_.rebased && axis > 0));
      if (subscript.end)
        block[axis].end = std::max(block[axis].begin, clipped(windows_.hulls_.of(*subscript.end, ids).high));
    }
  }

  void find_widest_block(const Box& box, const Extents& tile, std::span<Interval> block) const override {
    for (std::size_t axis = 0; axis < block.size(); ++axis) {
      block[axis] = {0, array_.shape[axis]};
      if (takes_whole_axis(axis, tile)) continue;
      const Subscript& subscript = array_.window[axis];
      if (!subscript.begin || !subscript.end) continue;
      // Before clipping, a window is widest at some corner of the box, give or take its roundings.
      std::uint64_t widest = 0;
      for (unsigned corner = 0; corner < 1U << spec_.dimensions; ++corner) {
        if ((corner & ~axes()[axis].dimensions) != 0) continue;
        Box part = box;
        for (std::size_t d = 0; d < spec_.dimensions; ++d) {
          if ((corner >> d & 1U) != 0) part[d].begin += round_down(box[d].size() - tile[d], spec_.local[d]);
          part[d].end = part[d].begin + tile[d];
        }
        const IdBounds ids(spec_, part);
        const std::int64_t width =
            windows_.hulls_.of(*subscript.end, ids).high - begin_of(subscript, ids, spec_.rebased);
        widest = std::max<std::uint64_t>(widest, std::max<std::int64_t>(width, 0));
      }
      for (const Term& term : terms_of(*subscript.end)) {
        if (term.kind == Term::Kind::quotient) widest = saturating_add(widest, std::abs(term.factor));
      }
      block[axis].end = std::min(block[axis].end, widest);
    }
  }

 private:
  static std::vector<Axis> layout_of(const KernelArray& array) {
    std::vector<Axis> axes(array.shape.size());
    std::uint64_t stride_bytes = array.element_bytes;
    for (std::size_t axis = axes.size(); axis-- > 0; stride_bytes *= array.shape[axis])
      axes[axis] = {stride_bytes, axis < array.window.size() ? dimensions_used({&array.window[axis], 1}) : 0};
    return axes;
  }

  [[nodiscard]] std::int64_t begin_of(const Subscript& subscript, const IdBounds& ids, bool is_origin) const {
    return is_origin || !subscript.begin ? windows_.origin_of(subscript, ids)
                                         : windows_.hulls_.of(*subscript.begin, ids).low;
  }

  /// Rows that the steps do not cut are taken whole. They then move in one piece, and keep the length that a
  /// rebased kernel expects, unless that kernel takes them to be as long as its range.
  [[nodiscard]] bool takes_whole_axis(std::size_t axis, const Extents& sides) const {
    if (axis >= array_.window.size()) return true;
    if (axis == 0 || !(spec_.rebased || (is_downloaded(access()) && spec_.margin_bytes == 0))) return false;
    for (std::size_t d = 0; d < spec_.dimensions; ++d) {
      const bool follows_range = spec_.rebased && (spec_.is_told_extent[d] || spec_.offset[d] > 0);
      if ((axes()[axis].dimensions >> d & 1U) != 0 && (sides[d] < spec_.global[d] || follows_range))
        return false;
    }
    return true;
  }

  const KernelWindows& windows_;
  const LaunchSpec& spec_;
  const KernelArray& array_;
};

KernelWindows::KernelWindows(const LaunchSpec& spec, const Budget& budget)
    : spec_(spec), budget_(budget), hulls_(spec) {
  for (const KernelArray& array : spec.arrays) summaries_.push_back(std::make_unique<Summary>(*this, array));
}

std::vector<RangeArray> KernelWindows::summarize() const {
  std::vector<RangeArray> arrays;
  for (const KernelArray& array : spec_.arrays) {
    const bool has_margins = is_downloaded(array.access) || !is_whole(array.window);
    arrays.push_back({.summary = &summary_of(arrays.size()),
                      .needs_buffer = !array.on_device,
                      .packed = spec_.rebased,
                      .start_multiple_bytes = array.start_multiple_bytes,
                      .max_bytes = array.max_bytes,
                      .margin_bytes = has_margins ? spec_.margin_bytes : 0});
  }
  return arrays;
}

}  // namespace clfit::plan
