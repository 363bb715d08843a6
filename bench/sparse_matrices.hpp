// The matrices of the sparse benchmark. Values are uniform in [-1, 1], and each row's columns are sorted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace clfit::bench {

struct CsrPattern {
  std::string name;
  std::size_t columns = 0;
  std::vector<std::int32_t> row_offsets{0};
  std::vector<std::int32_t> column_indices;

  [[nodiscard]] std::size_t rows() const { return row_offsets.size() - 1; }
};

/// Each point of a cube of about `rows` points is joined to itself and its 26 neighbours.
CsrPattern stencil_pattern(std::size_t rows);
/// Rows of min(1 + 4 Lomax(1.3), 200000) random columns.
CsrPattern power_law_pattern(std::size_t rows);
/// Rows of 16 random columns.
CsrPattern uniform_pattern(std::size_t rows);

template <class Value = float>
std::vector<Value> random_values(std::size_t count, unsigned seed);

/// A matrix times a row-major block of random vectors. The pattern and the values must outlive it.
template <class Value>
struct SparseCase {
  SparseCase(const CsrPattern& matrix_pattern, const std::vector<Value>& matrix_values,
             std::size_t vector_count)
      : pattern(matrix_pattern),
        values(matrix_values),
        vectors(vector_count),
        x(random_values<Value>(pattern.columns * vectors, 3)) {}

  /// The relative L2 error, against the product in higher precision.
  [[nodiscard]] double error_of(const std::vector<Value>& y) const;

  const CsrPattern& pattern;
  const std::vector<Value>& values;
  std::size_t vectors;
  std::vector<Value> x;
};

}  // namespace clfit::bench
