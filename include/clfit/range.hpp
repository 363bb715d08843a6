// The work-items of a launch.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace clfit {

/// A work-item's global id, or its group's id, in one dimension.
struct Id {
  std::size_t dimension = 0;
  bool of_group = false;

  bool operator==(const Id&) const = default;
};

/// An NDRange, in work-items, x first. `global` has one to three entries; `local` and `offset` have as
/// many, or none. Without any, the kernel is a single task, which is cut by its data.
struct Range {
  std::vector<std::size_t> global;
  std::vector<std::size_t> local;
  std::vector<std::size_t> offset;
  /// Whether the kernel is a task, as HLS tools build them: it is started once for each slice, and loops over
  /// count(x) ids itself. If this is empty the binary decides, and one that leaves it open is refused.
  std::optional<bool> is_task = std::nullopt;
};

}  // namespace clfit
