// The units in which a job is shared out, tried again and resumed.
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
  /// In the axes of the job's plan.
  Box box;
  /// How long it takes beside the job's other pieces, in any unit.
  std::uint64_t weight = 0;
  /// Where its sums are cut, in its planner's own terms, so that smaller slices can give the same bits.
  std::array<std::uint64_t, 4> summation{};

  bool operator==(const Piece&) const = default;
};

/// All of a job's pieces, roughly from the largest to the smallest.
struct Partition {
  /// The kind of device that their summation is for.
  std::string device_name;
  std::vector<Piece> pieces;
};

/// A window that a piece wrote.
struct Output {
  std::size_t array = 0;
  Box box;  ///< The part of the job that the step ran.
  Region region;
  /// It is folded into the array, which other pieces add to as well.
  bool is_partial = false;
  /// As the window lay on the device. Empty if it went straight to its place.
  std::vector<std::byte> bytes;
};

}  // namespace clfit
