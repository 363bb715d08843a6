// The one form in which planners learn what a kernel touches.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "model/plan.hpp"

namespace clfit::plan {

/// The bytes that a box of work-items may read or write through one buffer, as a pure function of the box. An
/// answer that is too wide costs transfers, and one that is too narrow gives a wrong result.
class AccessSummary {
 public:
  struct Reach {
    /// It is empty if the bytes have more levels of gaps than a Region can describe.
    std::optional<Region> runs;
    Region span;  ///< One run from the first byte to the last.
    /// A packed buffer needs this much room before the first byte.
    std::uint64_t lead_bytes = 0;
    WindowUse use = WindowUse::as_array;
  };
  struct Size {
    std::uint64_t packed_bytes = 0;
    std::uint64_t span_bytes = 0;
  };

  AccessSummary(Access access, unsigned dimensions) : access_(access), dimensions_(dimensions) {}
  virtual ~AccessSummary() = default;

  [[nodiscard]] virtual Reach find_reach(const Box& box) const = 0;
  /// Estimates the largest reach of any part of `box` whose sides are `tile`.
  [[nodiscard]] virtual Size find_largest(const Box& box, const Extents& tile) const = 0;

  /// Says whether the bytes are read, written or both.
  [[nodiscard]] Access access() const { return access_; }
  /// Has a bit for each dimension of the range that the reach depends on.
  [[nodiscard]] unsigned dimensions() const { return dimensions_; }

 private:
  Access access_;
  unsigned dimensions_;
};

/// A summary whose answer is a block: an interval of positions on each axis of the array, outermost first.
/// It is not safe to share between threads.
class BlockSummary : public AccessSummary {
 public:
  struct Axis {
    std::uint64_t stride_bytes = 0;
    /// Has a bit for each dimension of the range that the interval on this axis depends on.
    unsigned dimensions = 0;
  };

  BlockSummary(Access access, std::uint64_t element_bytes, std::vector<Axis> axes);

  /// Sets `block` to hold all that the work-items of `box` touch. On a periodic axis, the interval may end
  /// past the last position, and then continues at the first.
  virtual void find_block(const Box& box, std::span<Interval> block) const = 0;
  /// Sets `block` to intervals that are as long as those of any part of `box` whose sides are `tile`. This
  /// need not hold where the positions come from the values in an array.
  virtual void find_widest_block(const Box& box, const Extents& tile, std::span<Interval> block) const = 0;

  [[nodiscard]] Reach find_reach(const Box& box) const override;
  [[nodiscard]] Size find_largest(const Box& box, const Extents& tile) const override;
  [[nodiscard]] std::span<const Axis> axes() const { return axes_; }
  /// The result is valid until this summary is asked again.
  [[nodiscard]] std::span<const Interval> block_of(const Box& box) const;

  /// Returns the bytes of a block, or nothing if they have more levels of gaps than a Region can describe.
  [[nodiscard]] std::optional<Region> runs_of(std::span<const Interval> block) const;
  /// Returns one run from the first byte of a block to its last.
  [[nodiscard]] Region span_of(std::span<const Interval> block) const;
  /// Counts the bytes of a block without its gaps.
  [[nodiscard]] std::uint64_t size_bytes(std::span<const Interval> block) const;

 private:
  std::uint64_t element_bytes_;
  std::vector<Axis> axes_;
  mutable std::vector<Interval> block_;
};

}  // namespace clfit::plan
