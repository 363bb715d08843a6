#include "exec/csr_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <type_traits>

#include "base/error.hpp"
#include "base/host/parallel.hpp"

namespace clfit::exec {
namespace {

/// Calls `refuse_at` with the first position where `is_bad` holds, if any.
template <class IsBad, class Refuse>
void refuse_first(const Interval& positions, IsBad is_bad, Refuse refuse_at) {
  constexpr std::uint64_t block_size = 1U << 20U;
  parallel_for_blocks(positions, block_size, [&](Interval block) {
    const auto [begin, end] = block;
    // Without an early exit, this loop is vectorised.
    unsigned any_bad = 0;
    for (std::uint64_t position = begin; position < end; ++position) any_bad |= is_bad(position) ? 1U : 0U;
    for (std::uint64_t position = begin; any_bad != 0 && position < end; ++position) {
      if (is_bad(position)) refuse_at(position);
    }
  });
}

[[noreturn]] void refuse_csr(const std::string& message) {
  refuse(FindingId::invalid_matrix, message,
         "CSR needs rows + 1 rising offsets into the values, and columns counted from 0 (subtract 1 from "
         "Fortran-style indices).");
}

void check_offsets(const detail::CsrOperand& matrix) {
  const IndexView& offsets = matrix.row_offsets;
  if (offsets.size() == 0 || offsets.size() - 1 != matrix.rows) {
    refuse_csr(fmt::format("a matrix of {} rows has {} row offsets.", matrix.rows, offsets.size()));
  }
  offsets.visit([&](const auto* offset) {
    refuse_first(
        {0, matrix.rows}, [&](std::uint64_t row) { return offset[row + 1] < offset[row]; },
        [&](std::uint64_t row) {
          refuse_csr(
              fmt::format("row {} starts at offset {} but ends at {}.", row, offset[row], offset[row + 1]));
        });
  });
  const std::size_t entries = std::min(matrix.value_count, matrix.column_indices.size());
  if (offsets[0] < 0 || static_cast<std::uint64_t>(offsets[matrix.rows]) > entries) {
    refuse_csr(
        fmt::format("the row offsets run from {} to {}, but there are {} values and {} column indices.",
                    offsets[0], offsets[matrix.rows], matrix.value_count, matrix.column_indices.size()));
  }
}

}  // namespace

Interval nonzeros_of(const detail::CsrOperand& matrix) {
  return {static_cast<std::uint64_t>(matrix.row_offsets[0]),
          static_cast<std::uint64_t>(matrix.row_offsets[matrix.rows])};
}

void check_csr(const detail::CsrOperand& matrix) {
  check_offsets(matrix);
  const Interval nonzeros = nonzeros_of(matrix);
  matrix.column_indices.visit([&]<class Column>(const Column* column) {
    // As unsigned, a negative index is above the last column too.
    using Unsigned = std::make_unsigned_t<Column>;
    const auto last = static_cast<Unsigned>(
        std::min<std::uint64_t>(matrix.columns - 1, std::numeric_limits<Column>::max()));
    const bool has_columns = matrix.columns > 0;
    refuse_first(
        nonzeros,
        [=](std::uint64_t nonzero) { return static_cast<Unsigned>(column[nonzero]) > last || !has_columns; },
        [&](std::uint64_t nonzero) {
          refuse_csr(fmt::format("entry {} has column index {}, but the matrix has {} columns.", nonzero,
                                 column[nonzero], matrix.columns));
        });
  });
}

}  // namespace clfit::exec
