// A naive matrix product from a binary, with A, B and C each above the allocation limit. In rebased mode each
// slice is a small product of its own: some rows of A times some columns of B.
#include <clfit/clfit.hpp>

#include <algorithm>
#include <iostream>
#include <random>

#include "program_binary.hpp"

int main() try {
  using namespace clfit::ids;
  constexpr std::size_t rows = 200, columns = 250, depth = 150;
  std::vector<float> a(rows * depth), b(depth * columns), c(rows * columns), expected(c.size());
  std::minstd_rand random;
  for (auto* matrix : {&a, &b})
    std::generate(matrix->begin(), matrix->end(), [&] { return static_cast<float>(random() % 16); });

  const clfit::Engine engine({.max_alloc_bytes = 64 << 10});
  const auto multiply =
      clfit::Kernel::from_binary(engine, program_binary(engine, KERNELS "matrix_product.cl"));
  const clfit::Report report = multiply.run(
      {.global = {columns, rows}}, clfit::in(a, y).shaped({rows, depth}),
      clfit::in(b, all, x).shaped({depth, columns}), clfit::out(c, y, x), clfit::count(x), int{depth});

  for (std::size_t at = 0; at < c.size(); ++at) {
    for (std::size_t k = 0; k < depth; ++k)
      expected[at] += a[at / columns * depth + k] * b[k * columns + at % columns];
  }
  std::cout << rows << " x " << depth << " times " << depth << " x " << columns << " in " << report.slices
            << " slices\n";
  return c == expected ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
