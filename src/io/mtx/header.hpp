// The banner and the size line of a Matrix Market file.
#pragma once

#include <string_view>

#include "io/csr/builder.hpp"
#include "io/text/line_reader.hpp"

namespace clfit::io {

struct MarketHeader {
  enum class Field { real, integer, complex, pattern };

  bool is_coordinate = false;  ///< Otherwise the file lists values without indices, column after column.
  bool is_vector = false;      ///< It has one size and one index, and counts as a single column.
  Field field = Field::real;
  MatrixFacts facts;
  /// Old versions of SciPy wrote a skew-symmetric array with its diagonal, so more values than
  /// `facts.entries` may follow.
  std::uint64_t entries_with_diagonal = 0;
  Place size_line;
};

/// Leaves `lines` after the size line.
MarketHeader read_market_header(LineReader& lines);

}  // namespace clfit::io
