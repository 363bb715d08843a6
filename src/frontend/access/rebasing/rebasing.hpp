// Proves that a kernel which is not rewritten gives the same results in rebased slices as in one launch.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "clfit/window.hpp"
#include "frontend/access/summary.hpp"

namespace clfit::frontend {

/// A parameter that gets count() or start() of each slice.
struct RebasedValue {
  std::size_t parameter = 0;
  Id id;
  bool is_start = false;
  /// Ids from here on are not counted.
  std::optional<std::uint64_t> end_id;
  /// It gets `end_id` as the slice numbers that id, and no count.
  bool is_rest = false;
};

/// An array of which each slice gets its window, packed. An array that is not listed is whole in each slice.
struct RebasedArray {
  std::size_t parameter = 0;
  std::uint64_t element_bytes = 1;
  std::span<const std::uint64_t> shape;
  std::span<const Subscript> window;
  /// The offset table that this array holds, if its entries are counted from zero in each slice.
  std::optional<detail::OffsetTable> table;
};

struct RebasedLaunch {
  LaunchShape shape;
  /// The kernel runs as one work-item, and loops over the slice's ids itself.
  bool is_task = false;
  /// These are as for a LaunchSummary. Those of `slice_values` are ignored.
  std::span<const std::span<const std::byte>> values;
  std::vector<RebasedValue> slice_values;
  std::vector<RebasedArray> arrays;
  /// Each slice but the first starts at this id or later, and is launched with it as its global offset.
  std::array<std::uint64_t, 3> lead_ids{};
  /// Slices start at multiples of the local size, even if nothing depends on groups.
  bool keeps_groups = false;
};

/// Returns nothing only if any cuts along the dimensions that have a bit in `cut_dimensions` give the results
/// of one rebased slice of the whole range, in which no index overflows.
///
/// That presumes that each slice stays within its windows, which the caller must prove or guard; that a slice
/// has fewer than 2^31 ids along each dimension, and a window fewer than 2^31 elements; and that slices are
/// whole groups if the kernel, a window or a value depends on those.
std::optional<Obstacle> obstacle_to_rebasing(const KernelSites& sites, const RebasedLaunch& launch,
                                             unsigned cut_dimensions);

}  // namespace clfit::frontend
