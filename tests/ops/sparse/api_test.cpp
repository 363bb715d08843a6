#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <limits>
#include <numeric>
#include <thread>

#include "base/bytes.hpp"
#include "clfit/clfit.hpp"
#include "ops/operand_checks.hpp"
#include "support/findings.hpp"
#include "support/pretend.hpp"

namespace clfit::test {
namespace {

using testing::Each;
using testing::ElementsAre;

/// [[1 0 2], [0 0 0], [0 3 4]]
struct SmallMatrix {
  std::vector<int> offsets{0, 2, 2, 4};
  std::vector<int> columns{0, 2, 1, 2};
  std::vector<float> values{1, 2, 3, 4};

  [[nodiscard]] CsrView<float> view() const { return {3, 3, offsets, columns, values}; }
};

/// Every row holds `length` ones.
struct MatrixOfOnes {
  MatrixOfOnes(std::size_t row_count, int length) : rows(row_count), values(rows * length, 1) {
    for (std::size_t row = 0; row <= rows; ++row) offsets.push_back(static_cast<int>(row) * length);
    for (std::size_t entry = 0; entry < values.size(); ++entry)
      columns.push_back(static_cast<int>(entry * 7 % rows));
  }
  [[nodiscard]] CsrView<float> view() const { return {rows, rows, offsets, columns, values}; }

  std::size_t rows;
  std::vector<float> values;
  std::vector<int> offsets;
  std::vector<int> columns;
};

TEST(Spmv, ScalesAndAdds) {
  const SmallMatrix a;
  const std::array<float, 3> x{1, 10, 100};
  std::vector<float> y{1, 2, 3};
  spmv(Engine(), CsrView{3, 3, a.offsets, a.columns, a.values}, x, y, {.alpha = 2, .beta = -1});
  EXPECT_THAT(y, ElementsAre(401, -2, 857));
}

TEST(Spmv, RealFactorsLeaveInfinitePartsAlone) {
  using Complex = std::complex<float>;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  // The last row spans several tiles, whose sums are added to y afterwards.
  const std::vector<int> offsets{0, 1, 2, 40'002};
  std::vector<int> columns(offsets.back(), 1);
  columns[0] = columns[20'000] = 0;
  const std::vector<Complex> values(columns.size(), {1, 2});
  for (const DeviceType type : {DeviceType::cpu, DeviceType::gpu}) {
    const Engine engine;
    choose_kernels_as_for(engine, type);
    const SparseMatrix matrix(engine, CsrView{3, 2, offsets, columns, values});
    for (const std::size_t vectors : {1, 4}) {
      std::vector<Complex> x(vectors, infinity);
      x.resize(2 * vectors, 1);
      std::vector<Complex> y(3 * vectors, {-1, -1});
      const auto row_of_y = [&](std::size_t row) { return std::span(y).subspan(row * vectors, vectors); };
      matrix.multiply({x, {2, vectors}}, {y, {3, vectors}});
      for (const std::size_t row : {0, 2}) EXPECT_THAT(row_of_y(row), Each(Complex(infinity, infinity)));
      std::ranges::fill(row_of_y(1), Complex(infinity, 5));
      matrix.multiply({x, {2, vectors}}, {y, {3, vectors}}, {.alpha = 2, .beta = 1});
      for (const std::size_t row : {0, 2}) EXPECT_THAT(row_of_y(row), Each(Complex(infinity, infinity)));
      EXPECT_THAT(row_of_y(1), Each(Complex(infinity, 9)));
    }
  }
}

TEST(Spmv, OneColumnOfAMatrixCanBeMadeFromAnother) {
  const SmallMatrix a;
  std::vector<float> both{1, 0, 10, 0, 100, 0};
  const DenseShape column{.rows = 3, .leading_dimension = 2};
  spmv(Engine(), a.view(), {both, column}, {std::span(both).subspan(1), column});
  EXPECT_THAT(both, ElementsAre(1, 201, 10, 0, 100, 430));
}

TEST(Spmv, AMalformedMatrixIsRefusedWithThePlace) {
  const Engine engine;
  const auto expect_refused = [&](const std::string& mention, auto damage) {
    SmallMatrix a;
    damage(a);
    expect_finding("invalid-matrix", {mention}, [&] { SparseMatrix(engine, a.view()); });
  };
  expect_refused("entry 2 has column index 3", [](SmallMatrix& a) { a.columns[2] = 3; });
  expect_refused("entry 1 has column index -1", [](SmallMatrix& a) { a.columns[1] = -1; });
  expect_refused("row 1 starts at offset 2 but ends at 1", [](SmallMatrix& a) { a.offsets[2] = 1; });
  expect_refused("3 rows has 3 row offsets", [](SmallMatrix& a) { a.offsets.pop_back(); });
  expect_refused("from 1 to 5", [](SmallMatrix& a) { a.offsets = {1, 3, 3, 5}; });
  expect_refused("from -1 to 4", [](SmallMatrix& a) { a.offsets[0] = -1; });
}

TEST(Spmv, OperandsThatDoNotSuitAreRefused) {
  const SmallMatrix a;
  const SparseMatrix matrix(Engine(), a.view());
  std::vector<float> three(3);
  std::vector<float> four(4);
  expect_finding("shape-mismatch", {"3 x 3", "x is 4 x 1"}, [&] { matrix.multiply(four, three); });
  expect_finding("shape-mismatch", {"needs 6 elements", "has 4"}, [&] {
    matrix.multiply({four, {3, 2}}, three);
  });
  expect_finding("aliased-arrays", {}, [&] { matrix.multiply(three, three); });
  expect_finding("aliased-arrays", {},
                 [&] { matrix.multiply(std::span(four).first(3), std::span(four).last(3)); });
  expect_finding("f64-unsupported", {"small chip", "compute in f32"},
                 [] { ops::check_precision(TypeKind::c128, {.name = "small chip"}); });
}

TEST(SparseMatrix, SendsAgainOnlyWhatDidNotFit) {
  const MatrixOfOnes a(1000, 100);
  const std::vector<float> x(a.rows, 1);
  const auto second_upload_bytes = [&](std::uint64_t memory_bytes, std::uint64_t max_alloc_bytes) {
    const SparseMatrix matrix(
        Engine(
            {.memory_bytes = memory_bytes, .max_alloc_bytes = max_alloc_bytes, .transfer = Transfer::copy}),
        a.view());
    std::vector<float> y(a.rows);
    EXPECT_GT(matrix.multiply(x, y).uploaded_bytes, 800000U);
    y.assign(a.rows, 0);
    const Report second = matrix.multiply(x, y);
    EXPECT_THAT(y, Each(100));
    return second.uploaded_bytes;
  };
  EXPECT_EQ(second_upload_bytes(1_MiB, 1_MiB), 4000U);
  EXPECT_EQ(second_upload_bytes(1_MiB, 32_KiB), 4000U);
  EXPECT_LT(second_upload_bytes(512_KiB, 1_MiB), 500000U);
}

TEST(SparseMatrix, SeveralShareOneBudgetWithDeviceArraysAndThreads) {
  const Engine engine({.memory_bytes = 1_MiB, .transfer = Transfer::copy});
  const auto work = [&](int length) {
    const MatrixOfOnes a(1000, length);
    const SparseMatrix matrix(engine, a.view());
    const std::vector<float> x(a.rows, 1);
    for (std::size_t round = 0; round < 6; ++round) {
      const DeviceArray<float> ballast(engine, round * 20000);
      std::vector<float> y(a.rows);
      EXPECT_LE(matrix.multiply(x, y).peak_device_bytes, 1_MiB);
      EXPECT_THAT(y, Each(length));
    }
  };
  const std::jthread other(work, 90);
  work(100);
}

/// A long array at no cost in memory: one block of pages, mapped again and again.
template <class Element>
std::shared_ptr<Element> repeated_block(const std::vector<Element>& block, std::size_t repeats) {
  const std::size_t block_bytes = block.size() * sizeof(Element);
  const int file = memfd_create("block", 0);
  EXPECT_EQ(write(file, block.data(), block_bytes), static_cast<ssize_t>(block_bytes));
  void* all =
      mmap(nullptr, block_bytes * repeats, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  for (std::size_t repeat = 0; repeat < repeats; ++repeat) {
    EXPECT_NE(mmap(static_cast<char*>(all) + repeat * block_bytes, block_bytes, PROT_READ,
                   MAP_SHARED | MAP_FIXED, file, 0),
              MAP_FAILED);
  }
  close(file);
  return {static_cast<Element*>(all), [=](Element* /*start*/) { munmap(all, block_bytes * repeats); }};
}

TEST(Spmv, MoreThanTwoToThe31NonzerosWork) {
  constexpr std::int64_t block_entries = 1 << 20;
  constexpr std::int64_t repeats = 2060;
  constexpr std::int64_t row_entries = 1000003;
  std::vector<int> columns(block_entries);
  std::vector<float> values(block_entries);
  const std::vector<float> x{1, -2, 3, 2, -1};
  // Small integers, so that every order of summation is exact.
  std::vector<std::int64_t> sums_before{0};
  for (std::int64_t entry = 0; entry < block_entries; ++entry) {
    columns[entry] = static_cast<int>(entry * entry / 7 % 5);
    values[entry] = static_cast<float>(entry % 3);
    sums_before.push_back(sums_before.back() + static_cast<std::int64_t>(values[entry] * x[columns[entry]]));
  }
  const auto sum_before = [&](std::int64_t entry) {
    return entry / block_entries * sums_before.back() + sums_before[entry % block_entries];
  };
  std::vector<std::int64_t> offsets;
  for (std::int64_t offset = 0; offset <= block_entries * repeats; offset += row_entries)
    offsets.push_back(offset);
  ASSERT_GT(offsets.back(), std::int64_t{1} << 31);
  const auto all_columns = repeated_block(columns, repeats);
  const auto all_values = repeated_block(values, repeats);
  const auto entries = static_cast<std::size_t>(offsets.back());
  std::vector<float> y(offsets.size() - 1, -1);
  spmv(Engine({.memory_bytes = 1_GiB}),
       CsrView<float>{y.size(), x.size(), offsets, {all_columns.get(), entries}, {all_values.get(), entries}},
       x, y);
  for (std::size_t row = 0; row < y.size(); ++row)
    ASSERT_EQ(y[row], sum_before(offsets[row + 1]) - sum_before(offsets[row])) << row;
}

}  // namespace
}  // namespace clfit::test
