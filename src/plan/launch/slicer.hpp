// Lays slices of one shape over a launch.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "plan/launch/cuts.hpp"
#include "plan/launch/windows.hpp"

namespace clfit::plan {

/// Plans take about 250 bytes a step.
inline constexpr std::uint64_t most_kernel_steps = std::uint64_t{1} << 21U;
[[noreturn]] void refuse_kernel_step_count();

/// The buffers of one slice, or the largest of many.
struct SliceNeeds {
  MemoryNeed footprint;
  /// For each array, the window with the largest buffer.
  std::vector<Window> windows;
};

/// Two slices that would write the same elements.
struct Overlap {
  std::size_t array = 0;
  std::vector<Interval> first_box;
  std::vector<Interval> second_box;
};

/// A tile is the extent of a slice in each dimension, in work-items: a multiple of the granule, or the whole.
class KernelSlicer {
 public:
  /// `job`, `budget` and `windows` must outlive this.
  KernelSlicer(const LaunchSpec& job, const Budget& budget, const KernelWindows& windows, CutRules rules);

  [[nodiscard]] const CutRules& rules() const { return rules_; }
  /// A bit for each dimension that the tile cuts.
  [[nodiscard]] unsigned cut_of(const Extents& tile) const;
  [[nodiscard]] std::uint64_t slice_count(const Extents& tile) const;
  /// The longest slice of a verified run.
  [[nodiscard]] std::uint64_t most_verified_items(std::size_t dimension) const;

  /// Whether the array is downloaded through a window that moves with the ids.
  [[nodiscard]] bool is_output(std::size_t array) const;

  /// Whether these buffers, one for each array, are within `room_bytes` and every limit.
  [[nodiscard]] bool admits(std::span<const Window> windows, std::uint64_t room_bytes) const;
  /// Looks at every slice.
  [[nodiscard]] SliceNeeds needs_of(const Extents& tile) const;
  /// A quick test, on a few neighbouring slices, that outputs can be moved and do not overlap.
  [[nodiscard]] bool seems_separable(const Extents& tile) const;

  /// Empty if a slice does not fit or two overlap. Along a ragged dimension, slices grow from the tile until
  /// they fill `room_bytes`.
  std::optional<Plan> lay_out(const Extents& tile, std::uint64_t room_bytes, Plan plan);
  /// The last overlap that made lay_out fail.
  [[nodiscard]] const std::optional<Overlap>& overlap() const { return overlap_; }

 private:
  /// Calls `visit` for each slice in order, until it returns false; it may lengthen the box along the first
  /// dimension of `order`.
  bool for_each_slice(const Extents& tile, const std::array<std::size_t, 3>& order,
                      const std::function<bool(Box&)>& visit) const;
  /// False if some window cannot be moved.
  bool find_windows(const Box& ids, unsigned cut, std::vector<Window>& windows) const;
  void lengthen(Box& ids, std::size_t dimension, unsigned cut, std::uint64_t room_bytes) const;

  const LaunchSpec& job_;
  const Budget& budget_;
  const KernelWindows& windows_;
  CutRules rules_;
  std::optional<Overlap> overlap_;
  /// For each array, the box that find_windows found last; kept to spare an allocation for each slice.
  mutable std::vector<std::vector<Interval>> boxes_;
};

}  // namespace clfit::plan
