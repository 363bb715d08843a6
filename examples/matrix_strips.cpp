// A sparse matrix goes through an unmodified binary with 256 channels, which takes their base offsets.
#include <clfit/clfit.hpp>

#include <iostream>
#include <random>

#include "program_binary.hpp"

namespace {

/// Rows of up to 40 nonzeros.
clfit::CsrView<float> random_matrix(std::size_t rows) {
  std::minstd_rand random;
  std::vector<std::uint32_t> offsets{0};
  std::vector<std::uint32_t> columns;
  std::vector<float> values;
  while (offsets.size() <= rows) {
    for (auto count = random() % 41; count > 0; --count) {
      columns.push_back(random() % rows);
      values.push_back(static_cast<float>(random() % 9));
    }
    offsets.push_back(columns.size());
  }
  return {rows, rows, std::move(offsets), std::move(columns), std::move(values)};
}

}  // namespace

int main() try {
  using enum clfit::MatrixPart;
  const clfit::CsrView<float> matrix = random_matrix(50'000);
  std::vector<float> x(matrix.columns);
  for (std::size_t column = 0; column < x.size(); ++column) x[column] = static_cast<float>(column % 7);
  std::vector<float> y(matrix.rows);

  const clfit::Engine engine({.max_alloc_bytes = 1 << 20});
  const auto kernel = clfit::Kernel::from_binary(engine, program_binary(engine, KERNELS "spmv_channels.cl"));
  const clfit::MatrixStrips strips(matrix, 256);
  const clfit::Report report =
      kernel.run({}, strips.part(values), strips.part(columns), strips.part(rows),
                 clfit::strip_table(clfit::TableForm::bases), clfit::in(x, clfit::Along::columns),
                 clfit::out(y, clfit::Along::rows));

  std::cout << matrix.values.size() << " nonzeros in 256 strips and " << report.slices << " launches\n";
  // The sums are small whole numbers, so their order does not matter.
  std::vector<float> expected(matrix.rows);
  clfit::spmv(engine, matrix, x, expected);
  return y == expected ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
