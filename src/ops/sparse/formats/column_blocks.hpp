// Column-sorted blocks, for f32 matrices whose columns are scattered.
//
// In CSR order every nonzero of such a matrix fetches another cache line of x. Here a block is as many rows
// as can keep their sums, or slots, in local memory, and its entries are sorted by column. An entry's
// index is its slot in the upper 16 bits, and in the lower its offset from the base column of its run of 32.
// A long row is spread over spare slots, so that work-items seldom add to the same one at once.
// spmv_column_blocks.cl reads this.
#pragma once

#include <cstdint>

#include "ops/sparse/formats/converted_matrix.hpp"

namespace clfit::ops {

inline constexpr std::uint64_t spare_slot_count = 512;

/// Blocks have nearly equal numbers of nonzeros, and come in a multiple of `compute_units`. `most_slots` is
/// above spare_slot_count and below 2^16. The matrix is valid, and has at most 2^32 columns and no row of
/// 2^24 nonzeros.
ConvertedMatrix to_column_blocks(const detail::CsrOperand& matrix, std::uint64_t most_slots,
                                 std::uint64_t compute_units);

}  // namespace clfit::ops
