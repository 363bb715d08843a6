// A dense product, as its planner sees it.
#pragma once

#include <array>
#include <cstdint>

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

}  // namespace clfit::plan
