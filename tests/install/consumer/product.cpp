// Multiplies a tridiagonal matrix that is several times the memory budget, and has a kernel of its own read.
#include <clfit/clfit.hpp>

#include <cstdio>
#include <vector>

int main() {
  constexpr int rows = 20000;
  std::vector<int> offsets{0};
  std::vector<int> columns;
  std::vector<float> values;
  std::vector<float> x;
  for (int row = 0; row < rows; ++row) {
    for (int column = row - 1; column <= row + 1; ++column) {
      if (column < 0 || column >= rows) continue;
      columns.push_back(column);
      values.push_back(column == row ? 3 : -1);
    }
    offsets.push_back(static_cast<int>(columns.size()));
    x.push_back(static_cast<float>(row));
  }

  std::vector<float> y(rows);
  const clfit::Engine engine({.memory_bytes = 256 << 10});
  const clfit::Report report =
      clfit::spmv(engine, clfit::CsrView{rows, rows, offsets, columns, values}, x, y);
  // This throws unless the library finds clfit-clang.
  const clfit::Kernel kernel(engine, "kernel void one(global int* a) { a[get_global_id(0)] = 1; }");
  // 3 r - (r - 1) - (r + 1) is r, in all rows but the outer two.
  x.front() = -1;
  x.back() += rows;
  std::printf("clfit %s: %s in %zu slices\n", clfit::version_string, y == x ? "right" : "wrong",
              report.slices);
  return y == x ? 0 : 1;
}
