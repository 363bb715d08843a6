#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "base/bytes.hpp"
#include "ops/sparse/product.hpp"
#include "support/cut_again.hpp"
#include "support/pretend.hpp"

namespace clfit::test {
namespace {

/// Small whole numbers, whose sums are exact in any order.
struct WholeMatrix {
  template <class ColumnOf>
  WholeMatrix(std::size_t row_count, std::size_t column_count, int row_nonzeros, ColumnOf column_of)
      : rows(row_count), columns(column_count) {
    for (std::size_t row = 0; row < rows; ++row) {
      for (int at = 0; at < row_nonzeros; ++at) {
        indices.push_back(static_cast<int>(column_of(row, at) % columns));
        values.push_back(static_cast<float>((row + at) % 3));
      }
      offsets.push_back(static_cast<int>(indices.size()));
    }
  }
  [[nodiscard]] CsrView<float> view() const { return {rows, columns, offsets, indices, values}; }

  std::size_t rows;
  std::size_t columns;
  std::vector<int> offsets{0};
  std::vector<int> indices;
  std::vector<float> values;
};

WholeMatrix banded_matrix() {
  return {4000, 300'000, 8,
          [](std::size_t row, int at) { return row + 40'000 * static_cast<std::size_t>(at); }};
}
WholeMatrix scattered_matrix() {
  return {20'000, 1'000'000, 8, [random = std::minstd_rand()](std::size_t, int) mutable { return random(); }};
}

TEST(SparseFormats, FollowTheStructureAndVaryingOrderIsOptIn) {
  const ops::Target gpu{
      {.type = DeviceType::gpu, .limits = {.local_memory_bytes = 48_KiB, .compute_units = 2}}};
  const auto format_of = [](const WholeMatrix& matrix, const ops::Target& target, bool allow_varying_order) {
    const auto converted =
        ops::convert_if_worthwhile(detail::csr_operand(matrix.view()), target, {allow_varying_order});
    return converted ? converted->format : SparseFormat::csr;
  };
  EXPECT_EQ(format_of(banded_matrix(), gpu, true), SparseFormat::sliced_ell);
  EXPECT_EQ(format_of(banded_matrix(), {}, true), SparseFormat::csr);
  const WholeMatrix scattered = scattered_matrix();
  EXPECT_EQ(format_of(scattered, gpu, true), SparseFormat::column_blocks);
  EXPECT_EQ(format_of(scattered, gpu, false), SparseFormat::csr);
}

TEST(SparseFormats, AnOptimisedMatrixStreamsAndItsPaddingIgnoresInfinities) {
  const Engine engine({.memory_bytes = 1300_KiB, .transfer = Transfer::copy});
  choose_kernels_as_for(engine, DeviceType::gpu);
  WholeMatrix matrix = banded_matrix();
  // Row 0 is left empty, and row 1 gets its nonzeros.
  matrix.offsets[1] = 0;
  SparseMatrix a(engine, matrix.view());
  const Optimization optimization = a.optimize();
  EXPECT_EQ(optimization.format, SparseFormat::sliced_ell);
  EXPECT_GT(optimization.seconds, 0);

  std::vector<float> x(matrix.columns, 2);
  x[0] = std::numeric_limits<float>::infinity();
  std::vector<float> y(matrix.rows, std::numeric_limits<float>::quiet_NaN());
  const Report report = a.multiply(x, y);
  EXPECT_EQ(report.kernel, "sliced ELL");
  EXPECT_GT(report.slices, 4);
  EXPECT_EQ(y[0], 0);
  EXPECT_TRUE(std::isnan(y[1]));
  for (std::size_t row = 2; row < matrix.rows; ++row) {
    ASSERT_EQ(y[row], 2 * std::accumulate(&matrix.values[8 * row], &matrix.values[8 * row] + 8, 0.0F)) << row;
  }
}

/// Checks the product with an x of ones.
void expect_row_sums(const WholeMatrix& matrix, const std::vector<float>& y) {
  for (std::size_t row = 0; row < matrix.rows; ++row)
    ASSERT_EQ(y[row], std::accumulate(&matrix.values[8 * row], &matrix.values[8 * row] + 8, 0.0F)) << row;
}

TEST(SparseFormats, ServeEnginesWithATimeoutOrALimitOnLaunches) {
  const WholeMatrix matrix = banded_matrix();
  for (const EngineOptions& options : {EngineOptions{.timeout_seconds = 60}, {.max_launch_seconds = 60}}) {
    const Engine engine(options);
    choose_kernels_as_for(engine, DeviceType::gpu);
    SparseMatrix a(engine, matrix.view());
    EXPECT_EQ(a.optimize().format, SparseFormat::sliced_ell);
    std::vector<float> y(matrix.rows, -1);
    const Report report = spmv_job(a, std::vector<float>(matrix.columns, 1), y).run();
    EXPECT_EQ(report.kernel, "sliced ELL");
    EXPECT_THAT(report.warnings, testing::IsEmpty());
    expect_row_sums(matrix, y);
  }
}

TEST(SparseFormats, GiveWayToCsrWhileXDoesNotFit) {
  const Engine engine({.memory_bytes = 2_MiB, .transfer = Transfer::copy});
  choose_kernels_as_for(engine, DeviceType::gpu);
  const WholeMatrix matrix = banded_matrix();
  SparseMatrix a(engine, matrix.view());
  ASSERT_EQ(a.optimize().format, SparseFormat::sliced_ell);
  for (const std::size_t taken_bytes : {std::size_t{1_MiB}, std::size_t{0}}) {
    const DeviceArray<char> taken(engine, taken_bytes);
    std::vector<float> y(matrix.rows, -1);
    EXPECT_EQ(a.multiply(std::vector<float>(matrix.columns, 1), y).kernel,
              taken_bytes > 0 ? "gpu" : "sliced ELL");
    expect_row_sums(matrix, y);
  }
}

TEST(SparseFormats, LeaveTheirPiecesToCsrWithAWarningUnderASmallerBudget) {
  struct KeptCutOfOneRun : KeptCut {
    [[nodiscard]] bool is_resumable() const override { return false; }
  };
  const auto coordinator = std::make_shared<KeptCutOfOneRun>();
  const WholeMatrix matrix = banded_matrix();
  const detail::CsrOperand operand = detail::csr_operand(matrix.view());
  const std::vector<float> x(matrix.columns, 1);
  for (const bool fits_x : {true, false}) {
    const Engine engine({.memory_bytes = fits_x ? 1300_KiB : 1_MiB});
    engine_state(engine).coordinator = coordinator;
    const WaitForWorkers before_the_engine_ends;
    const auto product = ops::make_sparse_product(engine, operand, true);
    product->adopt(ops::to_sliced_ell(operand, unlimited, unlimited - 1));
    std::vector<float> y(matrix.rows, -1);
    const Report report = ops::multiply_sparse(
        product, {{detail::storage_of(x), {x.size()}}, {detail::storage_of(y), {y.size()}}});
    EXPECT_EQ(report.kernel == "sliced ELL", fits_x);
    EXPECT_EQ(std::ranges::count(report.warnings, "summation-changed", &Finding::id), fits_x ? 0 : 1);
    expect_row_sums(matrix, y);
  }
}

}  // namespace
}  // namespace clfit::test
