// Plans a dense product.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>

#include "model/plan.hpp"
#include "plan/dense_placement.hpp"

namespace clfit::plan {

/// What a kernel asks of a plan.
struct GemmKernelNeeds {
  /// The kernel works on whole tiles, and on a multiple of this depth.
  std::uint64_t tile_rows = 1;
  std::uint64_t tile_columns = 1;
  std::uint64_t depth_multiple = 1;
  /// The bytes that an element takes once it is packed; zero if the kernel reads it in place.
  std::uint64_t packed_a_bytes = 0;
  std::uint64_t packed_b_bytes = 0;
  /// Larger packing buffers would gain nothing.
  std::uint64_t ample_packed_bytes = 0;
  /// A step of fewer tiles leaves the device idle, so its depth is cut into parts that run side by side.
  std::uint64_t busy_tiles = 1;
  std::uint64_t least_parts = 1;
  std::uint64_t least_part_depth = 1;
};

/// C (rows x columns) from A (rows x depth) and B (depth x columns).
struct GemmSpec {
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
  std::uint64_t depth = 0;
  std::uint64_t value_bytes = 4;
  DensePlacement a;
  DensePlacement b;
  DensePlacement c;
  bool reads_c = false;
  /// Whether transfers can run beside kernels, which makes a second set of windows worth its memory.
  bool overlaps_transfers = false;
  GemmKernelNeeds kernel;
  /// The kernel's place among those that the device has for this product. Pieces store it, since each kernel
  /// has its own reduction order.
  std::uint64_t kernel_rank = 0;
  /// The longest side of a step: kernels count within a step in 32 bits.
  std::uint64_t max_step_side = std::uint64_t{1} << 30U;
};

/// The arrays of a dense plan, in its order.
struct GemmArray {
  enum : std::size_t { a, b, c, packed_a, packed_b, parts, count };
};
inline constexpr std::array<const char*, GemmArray::count> gemm_array_names{
    "A", "B", "C", "A, packed", "B, packed", "partial sums"};

/// Every step but those at the far edges works on rows x columns x depth.
struct GemmTiling {
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
  std::uint64_t depth = 0;
  /// A step packs and multiplies this much of its depth at a time.
  std::uint64_t pass_depth = 0;
  /// The most parts that a pass is cut into.
  std::uint64_t parts = 1;
  /// Whether consecutive slices lie side by side, or one below the other.
  bool goes_across = true;
  std::string cut_reason;
};

/// The sizes of a tiling's scratch buffers, padding included. They are the arrays from packed_a on.
using GemmScratch = std::array<std::uint64_t, GemmArray::count - GemmArray::packed_a>;

/// A step's box is its rows, its columns and its depth. A slice is a block of C, and its steps go through
/// the depth: the first applies beta, and the others add to it.
struct GemmPlan {
  Plan plan;
  GemmTiling tiling;
  GemmScratch scratch{};

  [[nodiscard]] bool starts_slice(std::size_t step) const {
    return step == 0 || plan.box(step - 1)[0] != plan.box(step)[0] ||
           plan.box(step - 1)[1] != plan.box(step)[1];
  }
};

/// Whether the spec's kernel has a tiling that fits the budget, in few enough steps.
bool can_tile(const GemmSpec& spec, const Budget& budget);

/// Takes the tiling that moves the fewest bytes. Refuses a product that cannot fit.
GemmPlan plan_gemm(const GemmSpec& spec, const Budget& budget, const Request& request = {});

/// The reduction order of a piece, as Piece::reduction_order and so the resume journal store it.
struct GemmReductionOrder {
  std::uint64_t step_depth = 0;
  std::uint64_t pass_depth = 0;
  std::uint64_t parts = 0;
  std::uint64_t kernel_rank = 0;
  bool runs_backwards = false;  ///< The steps go through the depth from its end.

  [[nodiscard]] std::array<std::uint64_t, 4> encode() const {
    return {step_depth, pass_depth, parts, 2 * kernel_rank + (runs_backwards ? 1 : 0)};
  }
  static GemmReductionOrder decode(const Piece& piece) {
    const auto& stored = piece.reduction_order;
    return {stored[0], stored[1], stored[2], stored[3] / 2, stored[3] % 2 != 0};
  }
};

/// Whether the spec's kernel can sum the pieces as they were planned, within the budget.
bool can_keep_reduction_order(const GemmSpec& spec, const Budget& budget, std::span<const Piece> pieces);

}  // namespace clfit::plan
