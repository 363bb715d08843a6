// From a slice's work-items to the window of each array.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "model/plan.hpp"
#include "plan/launch/index_hull.hpp"
#include "plan/launch/spec.hpp"

namespace clfit::plan {

/// Visits the table entries of a subscript that are positions, which a rebased slice counts from zero. In
/// ptr[x]:ptr[x]+n[x] and in 8*x:8*x+n[x], n holds lengths, which stay as they are.
void for_each_offset(const Subscript& subscript, const std::function<void(const detail::Term&)>& visit);

/// Throughout, `cut` has a bit for each dimension along which the job has more than one slice.
class KernelWindows {
 public:
  /// Both must outlive this.
  KernelWindows(const LaunchSpec& job, const Budget& budget);

  /// The elements of `array` that go with these work-items, as an interval for each axis.
  void find_box(std::size_t array, const IdBounds& ids, unsigned cut, std::vector<Interval>& box) const;
  /// Empty if the box has more gaps than a rectangular copy can skip.
  [[nodiscard]] std::optional<Window> window_of(std::size_t array, const IdBounds& ids,
                                                std::span<const Interval> box) const;
  /// No slice of this shape has a larger buffer for the array, unless its window goes through a table.
  [[nodiscard]] std::uint64_t most_bytes(std::size_t array, const Extents& tile, unsigned cut) const;

  /// What a rebased slice subtracts from the entries of a table.
  [[nodiscard]] std::int64_t table_base(const detail::Table& table, const IdBounds& ids) const;

  /// A bit for each dimension that the array's window uses.
  [[nodiscard]] unsigned dimensions_of(std::size_t array) const { return layouts_[array].dimensions; }

 private:
  struct Layout {
    std::vector<std::uint64_t> stride_bytes;
    std::vector<unsigned> axis_dimensions;
    unsigned dimensions = 0;
  };

  [[nodiscard]] bool takes_whole_axis(std::size_t array, std::size_t axis, unsigned cut) const;
  /// The position, in the array, of what a rebased kernel calls position 0 of this axis.
  [[nodiscard]] std::int64_t origin_of(const Subscript& subscript, const IdBounds& ids) const;
  [[nodiscard]] std::uint64_t buffer_bytes(std::size_t array, std::uint64_t bytes) const;

  const LaunchSpec& job_;
  const Budget& budget_;
  HullFinder hulls_;
  std::vector<Layout> layouts_;
  /// The dimensions in which a rebased kernel takes its rows to be as long as the range, cut or not.
  unsigned narrowed_ = 0;
};

}  // namespace clfit::plan
