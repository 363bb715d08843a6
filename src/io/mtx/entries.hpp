// The entries of a Matrix Market file, parsed in parallel.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <string_view>

#include "io/csr/matrix.hpp"
#include "io/text/line_reader.hpp"
#include "io/text/number_text.hpp"

namespace clfit::io {

/// The words of a line up to any % sign: how many there are, and the first few.
struct Fields {
  explicit Fields(std::string_view line);

  std::array<std::string_view, 5> words;
  std::size_t count = 0;
};

/// What the banner and the size line declare.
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

template <class Value>
using EntrySink = std::function<void(std::span<const Entry<Value>>)>;

/// Gives `sink` the entries in file order, one call at a time, and never more than the header allows.
/// An array's entries have no indices. Refuses the first line that is wrong, and a wrong number of entries.
template <class Value>
void read_market_entries(LineReader& lines, const MarketHeader& header, const NumberType& type,
                         const EntrySink<Value>& sink);

}  // namespace clfit::io
