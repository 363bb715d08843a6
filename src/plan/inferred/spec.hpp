// A launch of a kernel from source, whose windows follow from what it may touch, and the plan for it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/byte_runs.hpp"
#include "model/plan.hpp"

namespace clfit::plan {

/// What is known of one array beyond its KernelArray.
struct InferredArray {
  /// Sets the footprint to all that the work-items of the box may do to the array.
  std::function<void(const Box&, Footprint&)> find;
  /// Has a bit for each dimension of the range that the footprint may depend on.
  unsigned dimensions = 0;
  /// The footprint depends on the values in other arrays, so equal boxes have unequal footprints.
  bool follows_tables = false;
  /// The kernel may write it, whether or not the caller wants the result.
  bool is_written = false;
  /// Copies of it can be merged, so several devices may share it.
  bool is_merged = false;
  /// Its windows start as zeros, and the elements before them are to keep their values.
  bool spares_the_rest = false;
  /// A packed buffer's offsets are multiples of this.
  std::uint64_t unit_bytes = 1;
  // Each of these is a sentence that rules something out, or is empty.
  std::string packing_obstacle;
  std::string paging_obstacle;
};

struct InferredSpec {
  /// It has an entry for each array of the LaunchSpec.
  std::vector<InferredArray> arrays;
  /// Running a slice again would not give the same result, unless what it wrote is first undone.
  bool needs_undo = false;
  /// The windows are to be the footprints exactly, and every dimension is cut even if the job fits.
  bool is_verified = false;
  /// A step needs a buffer of this size beside its windows, which the plan leaves room for if it is cut.
  std::uint64_t status_bytes = 0;
  /// How many further buffers the kernel's parameters have room for.
  std::size_t most_added_buffers = SIZE_MAX;

  /// How many of those are left for parts and pages, after one for the guards and one for the words.
  [[nodiscard]] std::size_t spare_buffers() const {
    return most_added_buffers - std::min<std::size_t>(most_added_buffers, 2);
  }
};

/// How one array gets to the device.
struct Placement {
  enum class Kind : std::uint8_t {
    streamed,  ///< The executor moves its windows, or it is a device array.
    in_turn,   ///< Each step's windows are fetched after those of the step before have come back.
    paged,
  };

  Kind kind = Kind::streamed;
  /// It has the same window in every step.
  bool is_whole = false;
  /// The plan's arrays that hold its further parts.
  Interval further_parts;
  /// The most parts, and the most levels of gaps in one of them, that any step has.
  std::size_t part_count = 1;
  std::size_t gap_levels = 0;
  /// In every step, its first buffer starts where the array does.
  bool starts_at_zero = true;

  /// The plan's array that holds one part of the launch's `array`.
  [[nodiscard]] std::size_t plan_array(std::size_t array, std::size_t part) const {
    return part == 0 ? array : further_parts.begin + part - 1;
  }
};

/// The buffers that hold pages, which all paged arrays share.
struct PageFrames {
  std::uint64_t page_bytes = 0;
  std::uint64_t count = 0;
  std::uint64_t per_buffer = 0;
  /// There is a frame for every page, so no work-item can miss.
  bool hold_all_pages = false;

  [[nodiscard]] bool may_miss() const { return count > 0 && !hold_all_pages; }
  [[nodiscard]] std::uint64_t buffer_count() const { return count == 0 ? 0 : divide_up(count, per_buffer); }
};

/// A plan that follows declared windows has only `plan`.
struct LaunchPlan {
  /// Its first arrays are the launch's, in their order, and a step's box is its global ids.
  Plan plan;
  std::vector<Placement> placements;
  PageFrames frames;
  /// The plan's array for InferredSpec::status_bytes. A job that only just fits has none.
  std::optional<std::size_t> status_array;
  /// Why the slices must run in turn on one device, as a clause; empty if they need not.
  std::string unsplittable_reason;
  bool is_packed = false;
};

}  // namespace clfit::plan
