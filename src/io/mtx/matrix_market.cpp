#include "io/mtx/matrix_market.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/arithmetic.hpp"
#include "base/element_type.hpp"
#include "io/csr/builder.hpp"
#include "io/csr/matrix.hpp"
#include "io/file/scratch.hpp"
#include "io/mtx/entries.hpp"

namespace clfit::io {
namespace {

class MarketFile {
 public:
  MarketFile(Input& input, const NumberType& type)
      : lines_(input), header_(read_market_header(lines_)), type_(type) {
    if (is_complex() && is_integer(type.kind)) {
      refuse_at({input.name()}, FindingId::wrong_element_type,
                fmt::format("its values are complex, but {} is needed", kind_name(type.kind)),
                "save the real part or the magnitude, if that is what you mean.");
    }
  }

  CsrArrays sparse() {
    if (!header_.is_coordinate) return sparse_from_dense(header_.size_line, dense_matrix(), Zeros::keep);
    require_sparse_size(header_.size_line, facts().rows, facts().columns, facts().entries);
    return with_parsed_type(type_.kind, is_complex(), [&]<class Value>(Value) {
      const auto builder = CsrBuilder<Value>::create(header_.size_line, facts());
      read_market_entries<Value>(lines_, header_, type_, [&](auto entries) { builder->add(entries); });
      return builder->finish();
    });
  }

  ConstArrayView dense() {
    ConstArrayView array = dense_matrix();
    if (header_.is_vector) array.shape.pop_back();
    return array;
  }

 private:
  [[nodiscard]] const MatrixFacts& facts() const { return header_.facts; }
  [[nodiscard]] bool is_complex() const { return header_.field == MarketHeader::Field::complex; }

  ConstArrayView dense_matrix() {
    return with_parsed_type(type_.kind, is_complex(), [&]<class Value>(Value) {
      if (!header_.is_coordinate) return read_values<Value>();
      require_dense_size(header_.size_line, facts().rows, facts().columns, sizeof(Value));
      return dense_from_sparse(header_.size_line, sparse());
    });
  }

  template <class Value>
  ConstArrayView read_values() {
    const std::size_t rows = facts().rows;
    const std::size_t columns = facts().columns;
    const std::uint64_t size_bytes = saturating_multiply(saturating_multiply(rows, columns), sizeof(Value));
    if (size_bytes == unlimited) require_dense_size(header_.size_line, rows, columns, sizeof(Value));
    // The memory grows with the values that arrive, so a wrong size line costs nothing.
    Scratch values(header_.size_line, "the array");
    std::size_t count = 0;
    read_market_entries<Value>(lines_, header_, type_, [&](auto entries) {
      values.reserve((count + entries.size()) * sizeof(Value));
      for (const Entry<Value>& entry : entries) values.as<Value>()[count++] = entry.value;
    });
    values.reserve(size_bytes);
    if (facts().symmetry != Symmetry::general) unfold(values.as<Value>(), count);
    return std::move(values).into_array(numeric_type(value_kind<Value>), {rows, columns},
                                        rows > 1 && columns > 1 ? Layout::column_major : Layout::row_major);
  }

  /// Spreads the `count` values of the lower triangle, column after column, over the square that they start.
  /// It works from the last to the first, so that none is overwritten before it has moved.
  template <class Value>
  void unfold(Value* square, std::size_t count) const {
    const std::size_t side = facts().rows;
    const bool is_skew = facts().symmetry == Symmetry::skew_symmetric;
    const bool has_diagonal = count == header_.entries_with_diagonal;
    for (std::size_t column = side; column-- > 0;) {
      for (std::size_t row = side - 1; row > column; --row) {
        const Value value = square[--count];
        square[column * side + row] = value;
        square[row * side + column] = mirrored(value, facts().symmetry);
      }
      const Value diagonal = has_diagonal ? square[--count] : Value{};
      if (is_skew && diagonal != Value{}) {
        refuse_at(
            {header_.size_line.name}, FindingId::broken_symmetry,
            fmt::format("the number of values shows that the diagonal is among them, but entry ({0}, {0}) is "
                        "not zero, as it must be in a skew-symmetric matrix",
                        column + 1),
            "correct the size line or the banner's symmetry, or write the whole matrix as general.");
      }
      square[column * side + column] = diagonal;
    }
  }

  LineReader lines_;
  MarketHeader header_;
  NumberType type_;
};

}  // namespace

CsrArrays read_sparse_market(Input& input, const NumberType& type) {
  return MarketFile(input, type).sparse();
}

ConstArrayView read_dense_market(Input& input, const NumberType& type) {
  return MarketFile(input, type).dense();
}

}  // namespace clfit::io
