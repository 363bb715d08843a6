// A SparseMatrix whose arrays change between products.
#include <gmock/gmock.h>

#include <numeric>

#include "base/bytes.hpp"
#include "clfit/sparse.hpp"
#include "support/findings.hpp"
#include "support/pretend.hpp"
#include "support/random_floats.hpp"

namespace clfit::test {
namespace {

/// Eight entries in each row, from the diagonal on.
struct BandMatrix {
  explicit BandMatrix(std::size_t row_count) : rows(row_count), values(random_whole_floats(8 * rows)) {
    for (std::size_t row = 0; row <= rows; ++row) offsets.push_back(static_cast<int>(8 * row));
    for (std::size_t entry = 0; entry < values.size(); ++entry)
      columns.push_back(static_cast<int>((entry / 8 + entry % 8) % rows));
  }

  [[nodiscard]] CsrView<float> view() const { return {rows, rows, offsets, columns, values}; }

  Report expect_right_product(const SparseMatrix<float>& matrix) const {
    const std::vector<float> x = random_whole_floats(rows, 3);
    std::vector<float> expected(rows);
    for (std::size_t row = 0; row < rows; ++row) {
      for (int entry = offsets[row]; entry < offsets[row + 1]; ++entry)
        expected[row] += values[entry] * x[columns[entry]];
    }
    std::vector<float> y(rows, -1);
    Report report = matrix.multiply(x, y);
    EXPECT_TRUE(y == expected);
    return report;
  }

  std::size_t rows;
  std::vector<float> values;
  std::vector<int> offsets;
  std::vector<int> columns;
};

TEST(SparseChanges, BroadOnesAreNoticedInEveryFormatAndTheRestAfterARefresh) {
  for (const bool is_optimized : {false, true}) {
    const Engine engine({.memory_bytes = 1_MiB, .transfer = Transfer::copy});
    if (is_optimized) choose_kernels_as_for(engine, DeviceType::gpu);
    BandMatrix a(20'000);
    SparseMatrix matrix(engine, a.view());
    if (is_optimized) {
      ASSERT_EQ(matrix.optimize().format, SparseFormat::sliced_ell);
    }
    const std::string kernel = a.expect_right_product(matrix).kernel;
    const auto expect_followed = [&] { EXPECT_EQ(a.expect_right_product(matrix).kernel, kernel); };

    for (std::size_t row = 0; row < a.rows; ++row) a.values[8 * row] += 1;
    expect_followed();
    std::ranges::copy(random_whole_floats(a.values.size(), 9), a.values.begin());
    expect_followed();
    std::fill_n(a.columns.begin() + 5000, a.columns.size() / 100, 700);
    expect_followed();
    for (std::size_t row = 100; row < 400; ++row) a.offsets[row] -= 1;
    std::fill_n(a.values.begin(), 16, 5);
    expect_followed();

    a.values[1234] += 1;
    matrix.refresh();
    expect_followed();
  }
}

TEST(SparseChanges, AnyIsNoticedInASmallMatrixAndNoneCostsNoUpload) {
  BandMatrix a(2000);
  const SparseMatrix matrix(Engine({.transfer = Transfer::copy}), a.view());
  for (const std::size_t entry : {77, 4321, 15'999}) {
    a.values[entry] += 1;
    a.expect_right_product(matrix);
    a.columns[entry] = 3;
    a.expect_right_product(matrix);
    a.offsets[entry / 8] -= 1;
    a.expect_right_product(matrix);
  }
  EXPECT_EQ(a.expect_right_product(matrix).uploaded_bytes, a.rows * sizeof(float));
}

TEST(SparseChanges, TheVectorsMayBeMovedWhileTheirElementsStay) {
  auto first = std::make_unique<BandMatrix>(2000);
  const SparseMatrix matrix(Engine(), first->view());
  const BandMatrix second = std::move(*first);
  first.reset();
  second.expect_right_product(matrix);
}

TEST(SparseChanges, AMatrixThatBecameInvalidIsRefusedUntilItIsMended) {
  BandMatrix a(20'000);
  const SparseMatrix matrix(Engine(), a.view());
  a.columns[1234] = -1;
  expect_finding("invalid-matrix", {"entry 1234"}, [&] { matrix.refresh(); });
  expect_finding("invalid-matrix", {"entry 1234"}, [&] { a.expect_right_product(matrix); });
  a.columns[1234] = 0;
  a.expect_right_product(matrix);
}

}  // namespace
}  // namespace clfit::test
