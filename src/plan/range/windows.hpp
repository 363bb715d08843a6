// Finds the window of each array for a box of work-items, or for each step of a tiling.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/region_overlap.hpp"
#include "plan/range/spec.hpp"

namespace clfit::plan {

struct Tiling {
  /// The sides of the equal steps that cover a box.
  Extents tile;
  /// If above zero, each step has only as many of these along the ragged dimension as its windows allow.
  std::uint64_t ragged_granule = 0;

  bool operator==(const Tiling&) const = default;
};

/// Two steps whose written windows of an array share a byte.
struct Overlap {
  std::size_t array = 0;
  Box first_box;
  Box second_box;
};

/// Holds the windows of one box at a time, so that finding those of the next allocates nothing.
class RangeWindows {
 public:
  /// Both must outlive this.
  RangeWindows(const RangeSpec& spec, const Budget& budget);

  [[nodiscard]] const RangeSpec& spec() const { return spec_; }
  [[nodiscard]] const Budget& budget() const { return budget_; }
  /// Whether the windows of all outputs move with this dimension.
  [[nodiscard]] bool separates_outputs(std::size_t d) const { return (output_dimensions_ >> d & 1U) != 0; }
  /// The dimensions, from the one in which consecutive steps advance to the slowest.
  [[nodiscard]] const std::array<std::size_t, 3>& order() const { return order_; }

  /// Finds the windows of `box`. One that no rectangular copy can move gets an unlimited size.
  void find(const Box& box);
  [[nodiscard]] std::span<const Window> found() const { return windows_; }
  /// Sets found() to the largest buffers of any part of `box` whose sides are `tile`.
  void find_largest(const Box& box, const Extents& tile);
  /// Finds the windows of each step of a tiling in turn, until `visit` returns false. That also learns
  /// whether the step shares a window of an output with the step before. Ragged steps grow up to
  /// `ragged_bytes`.
  bool walk(const Box& all, const Tiling& tiling, std::uint64_t ragged_bytes,
            const std::function<bool(const Box&, bool shares_an_output)>& visit);
  /// Looks for an overlap among the outputs of the last walk.
  std::optional<Overlap> find_overlap();

  /// Adds the buffers of found() to `scratch`.
  [[nodiscard]] MemoryNeed need(MemoryNeed scratch = {}) const;
  /// Whether these buffers, one for each array, and `scratch` are within `step_bytes` and every limit.
  [[nodiscard]] bool admits(std::span<const Window> windows, std::uint64_t step_bytes,
                            MemoryNeed scratch = {}) const;
  /// The bytes of those windows of found() that are the same for every box.
  [[nodiscard]] std::uint64_t shared_bytes() const;

 private:
  /// An array that is downloaded through a window that moves with the work-items.
  struct MovingOutput {
    std::size_t array = 0;
    Window last_window;
    /// What the last walk wrote of the array and of its further parts. Each owner is a step.
    std::vector<OwnedRegion> written;
  };

  void find_window(std::size_t array, const Box& box);
  void shorten_to_fit(Box& box, std::size_t d, std::uint64_t granule, std::uint64_t step_bytes);
  bool note_outputs(const Box& box);
  [[nodiscard]] std::uint64_t buffer_bytes(const RangeArray& array, std::uint64_t bytes) const;

  const RangeSpec& spec_;
  const Budget& budget_;
  unsigned output_dimensions_ = 0b111;
  std::array<std::size_t, 3> order_{0, 1, 2};
  std::vector<Window> windows_;
  /// The steps of the last walk, if there are outputs.
  std::vector<Box> walked_;
  std::vector<MovingOutput> outputs_;
};

}  // namespace clfit::plan
