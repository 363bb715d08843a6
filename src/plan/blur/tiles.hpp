// Choosing the strips or tiles of a blur.
#pragma once

#include <cstdint>
#include <string>

#include "model/budget.hpp"
#include "plan/blur/spec.hpp"

namespace clfit::plan {

/// A plan takes half a kilobyte of host memory for each step.
inline constexpr std::uint64_t most_blur_steps = 1U << 21U;

/// The most results that one slice computes. A strip is a tile as wide as the image.
struct BlurTile {
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
  /// Zero if one kernel does both passes. Otherwise the pass along the rows takes this many of them in a
  /// step, and the pass down the columns follows in the slice's last step.
  std::uint64_t step_rows = 0;

  [[nodiscard]] bool is_fused() const { return step_rows == 0; }
};

struct BlurCut {
  BlurTile tile;
  std::string reason;  ///< Empty if the tile is the whole image.
};

/// The whole image if it fits; else strips, unless they would be mostly halo; else the tiles that move the
/// fewest bytes. Refuses a budget that holds no single pixel's box. The image is not empty.
BlurCut cut_into_tiles(const BlurSpec& job, const Budget& budget);

}  // namespace clfit::plan
