// Solves a Poisson problem by conjugate gradients, with a budget that holds only a part of the matrix.
// The SparseMatrix keeps that part on the device and streams the rest in each product.
#include <clfit/clfit.hpp>

#include <cmath>
#include <iostream>
#include <numeric>
#include <vector>

using Vector = std::vector<double>;

/// The five-point Laplacian on a square grid, in CSR arrays of our own.
struct Laplacian {
  explicit Laplacian(int side) : rows(static_cast<std::size_t>(side) * side) {
    for (int point = 0; point < side * side; ++point) {
      add(point, 4);
      if (point % side > 0) add(point - 1, -1);
      if (point % side < side - 1) add(point + 1, -1);
      if (point / side > 0) add(point - side, -1);
      if (point / side < side - 1) add(point + side, -1);
      offsets.push_back(static_cast<int>(values.size()));
    }
  }
  void add(int column, double value) {
    columns.push_back(column);
    values.push_back(value);
  }

  std::size_t rows;
  std::vector<int> offsets{0};
  std::vector<int> columns;
  Vector values;
};

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

int main() try {
  const Laplacian grid(128);
  const clfit::Engine engine({.memory_bytes = 1 << 20});
  const clfit::SparseMatrix a(engine,
                              clfit::CsrView{grid.rows, grid.rows, grid.offsets, grid.columns, grid.values});

  const Vector b(grid.rows, 1.0);
  Vector x(grid.rows), residual = b, direction = b, product(grid.rows);
  double squared = dot(b, b);
  int iterations = 0;
  for (; squared > 1e-20 * dot(b, b) && iterations < 1000; ++iterations) {
    a.multiply(direction, product);
    const double step = squared / dot(direction, product);
    for (std::size_t i = 0; i < x.size(); ++i) x[i] += step * direction[i];
    for (std::size_t i = 0; i < x.size(); ++i) residual[i] -= step * product[i];
    const double previous = squared;
    squared = dot(residual, residual);
    for (std::size_t i = 0; i < x.size(); ++i) direction[i] = residual[i] + squared / previous * direction[i];
  }

  residual = b;
  const clfit::Report report = a.multiply(x, residual, {.alpha = -1, .beta = 1});
  const double error = std::sqrt(dot(residual, residual) / dot(b, b));
  std::cout << iterations << " iterations of " << report.slices << " slices; |b - Ax| / |b| = " << error
            << '\n';
  return error < 1e-9 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
