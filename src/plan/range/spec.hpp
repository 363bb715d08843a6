// A range of work-items and its arrays, as the planner of ranges sees them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "model/access_summary.hpp"

namespace clfit::plan {

/// A plan takes up to half a kilobyte of host memory for each step.
inline constexpr std::uint64_t most_steps = std::uint64_t{1} << 21U;

/// What the kernel touches of one array, and how that must lie in a buffer.
struct RangeArray {
  const AccessSummary* summary = nullptr;
  /// False if the planner provides no buffer, as for an array that is on the device already.
  bool needs_buffer = true;
  /// Whether the runs lie back to back in the buffer. If not, they keep the gaps that they have in the array.
  bool packed = true;
  /// A buffer that is not packed starts at a multiple of this in the array.
  std::uint64_t start_multiple_bytes = 1;
  /// Limits this array's buffers alone.
  std::uint64_t max_bytes = unlimited;
  /// A buffer gets this many spare bytes on either side, and the gaps between its runs are not uploaded.
  std::uint64_t margin_bytes = 0;
  /// Is set if this is a further buffer for the earlier array with that index.
  std::optional<std::size_t> part_of;
};

/// What a tile of work-items needs beside the windows of its arrays.
struct TileOverhead {
  MemoryNeed scratch;
  /// The extra time, given as the bytes that could be moved in it.
  double cost_bytes = 0;
};

struct RangeSpec {
  std::vector<RangeArray> arrays;
  /// A box is cut at multiples of this from its start. `unlimited` keeps a dimension whole.
  Extents granule{1, 1, 1};
  /// Takes the place of `granule` where nothing fits with that.
  std::optional<Extents> fine_granule;
  /// The longest sides that a step may have. One granule is allowed even if it is longer.
  Extents longest{unlimited, unlimited, unlimited};
  /// A limit on weight never cuts a step's sides below these.
  Extents shortest_for_weight{};
  /// A dimension in which equal steps have unequal windows, as through an offset table. It is cut by bytes.
  std::optional<std::size_t> ragged_dimension;
  /// Consecutive steps advance in y before x, where the outputs leave the choice. That keeps other windows on
  /// the device.
  bool walks_y_first = false;
  /// Gives what a step with these sides needs beside its windows. It may be unset.
  std::function<TileOverhead(const Extents& tile)> overhead;
};

/// What one cut should achieve beside fitting the budget. A goal that the range does not allow is dropped.
struct CutGoal {
  Extents longest{unlimited, unlimited, unlimited};
  /// Limits the work-items of a step. It is met only by cuts that leave the steps independent of each other.
  std::uint64_t most_weight = unlimited;
  /// Limits the device memory of a step.
  std::uint64_t step_bytes = unlimited;
  /// A box that does not fit is cut so that this many steps fit at once, and transfers can overlap kernels.
  std::uint64_t steps_in_flight = 2;

  bool operator==(const CutGoal&) const = default;
};

}  // namespace clfit::plan
