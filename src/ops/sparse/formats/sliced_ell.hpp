// Sliced ELL with 16-bit offsets, for matrices whose neighbouring rows look alike.
//
// A block is 32 rows, padded to one length. Its entries lie in rounds that take one from each row, and four
// rounds are interleaved, so that a row's work-item loads four at once. A round has one base column, and each
// entry an offset from it; a row whose next column is too far from the base has padding in that round. A
// block's record is its first entry. spmv_sliced_ell.cl reads this.
#pragma once

#include <cstdint>
#include <optional>

#include "ops/sparse/formats/converted_matrix.hpp"

namespace clfit::ops {

/// The result is empty if it would have more than `most_entries` in all, or `most_rounds` in a block. The
/// matrix must be valid, and have at most 2^32 columns.
std::optional<ConvertedMatrix> to_sliced_ell(const detail::CsrOperand& matrix, std::uint64_t most_entries,
                                             std::uint64_t most_rounds);

}  // namespace clfit::ops
