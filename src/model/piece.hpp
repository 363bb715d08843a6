// The units in which a job is assigned to devices, retried and resumed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/region.hpp"

namespace clfit {

/// A part of a job that owns its outputs. It means the same on every device, and each cuts it to fit.
struct Piece {
  /// Its sides count what the axes of the job's plan name, such as work-items or rows.
  Box box;
  /// Is proportional to the time that it takes. Each operation chooses its own unit.
  std::uint64_t weight = 0;
  /// Records its reduction order in a form that only its planner reads, so that smaller slices can give the
  /// same bits. Journals store it.
  std::array<std::uint64_t, 4> reduction_order{};

  bool operator==(const Piece&) const = default;
};

/// All of a job's pieces, roughly from the largest to the smallest.
struct Partition {
  /// Names the kind of device for which their reduction order was chosen.
  std::string device_name;
  std::vector<Piece> pieces;
};

/// A window that a piece wrote.
struct Output {
  std::size_t array = 0;
  Box box;  ///< The part of the job that the step ran.
  Region region;
  /// Is set if other pieces add to the same elements, so that it must be merged into the array.
  bool is_partial = false;
  /// Holds the window as it lay on the device, or is empty if it was downloaded straight into its array.
  std::vector<std::byte> bytes;
};

}  // namespace clfit
