// The one form in which planners learn what a kernel touches.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "model/plan.hpp"

namespace clfit::plan {

/// The bytes of one array that a box of work-items may read or write, as a pure function of the box.
///
/// The answer is a block: an interval of positions on each axis of the array, outermost first. With the axes'
/// strides, a block is a set of strided runs of bytes. A block that is too wide costs transfers, and one that
/// is too narrow gives a wrong result.
class AccessSummary {
 public:
  struct Axis {
    std::uint64_t stride_bytes = 0;
    /// Has a bit for each dimension of the range that the interval on this axis depends on.
    unsigned dimensions = 0;
  };

  AccessSummary(Access access, std::uint64_t element_bytes, std::vector<Axis> axes);
  virtual ~AccessSummary() = default;

  /// Sets `block` to hold all that the work-items of `box` touch. On a periodic axis, the interval may end
  /// past the last position, and then continues at the first.
  virtual void find_block(const Box& box, std::span<Interval> block) const = 0;
  /// Sets `block` to intervals that are as long as those of any part of `box` whose sides are `tile`. This
  /// need not hold where the positions come from the values in an array.
  virtual void find_widest_block(const Box& box, const Extents& tile, std::span<Interval> block) const = 0;

  /// Says whether the block is read, written or both.
  [[nodiscard]] Access access() const { return access_; }
  [[nodiscard]] std::span<const Axis> axes() const { return axes_; }
  /// Has a bit for each dimension that any axis depends on.
  [[nodiscard]] unsigned dimensions() const { return dimensions_; }

  /// Returns the bytes of a block, or nothing if they have more levels of gaps than a Region can describe.
  [[nodiscard]] std::optional<Region> runs_of(std::span<const Interval> block) const;
  /// Returns one run from the first byte of a block to its last.
  [[nodiscard]] Region span_of(std::span<const Interval> block) const;
  /// Counts the bytes of a block without its gaps.
  [[nodiscard]] std::uint64_t size_bytes(std::span<const Interval> block) const;

 private:
  Access access_;
  std::uint64_t element_bytes_;
  std::vector<Axis> axes_;
  unsigned dimensions_ = 0;
};

}  // namespace clfit::plan
