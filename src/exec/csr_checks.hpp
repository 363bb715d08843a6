// The check that a caller's sparse matrix passes first.
#pragma once

#include "base/region.hpp"
#include "clfit/detail/sparse.hpp"

namespace clfit::exec {

/// Refuses offsets that fall or leave the arrays, and a column index that is out of range.
void check_csr(const detail::CsrOperand& matrix);

/// The entries of a checked matrix's values and columns that its rows use.
Interval nonzeros_of(const detail::CsrOperand& matrix);

}  // namespace clfit::exec
