// Eigen's types all have data() and size(), whether or not they are contiguous.
#include <gmock/gmock.h>

#include <Eigen/Core>

#include "clfit/clfit.hpp"
#include "support/findings.hpp"

namespace clfit::test {
namespace {

using Eigen::MatrixXf;
using Eigen::VectorXf;

constexpr const char* twice_source = R"(kernel void k(global const float* a, global float* b) {
  const size_t at = get_global_id(1) * get_global_size(0) + get_global_id(0);
  b[at] = 2 * a[at];
})";

TEST(Eigen, ContiguousPartsWork) {
  const Kernel twice(Engine(), twice_source);
  const MatrixXf a = MatrixXf::Random(8, 6);
  MatrixXf b = MatrixXf::Constant(8, 6, -1);
  twice.run({.global = {8, 1}}, in(a.col(0)), out(b.col(0), ids::x));
  twice.run({.global = {32, 1}}, in(a.middleCols(1, 4)), out(b.middleCols(1, 4), ids::x));
  const std::vector<Eigen::Vector4f> last{a.col(5).head(4), a.col(5).tail(4)};
  twice.run({.global = {8, 1}}, in(last), out(Eigen::Map<VectorXf>(&b(0, 5), 8), ids::x));
  EXPECT_EQ(b, 2 * a);
}

TEST(Eigen, BlocksRowsAndStridedMapsAreRefusedAtEveryEntrance) {
  MatrixXf a = MatrixXf::Zero(8, 6);
  Eigen::MatrixXi integers = Eigen::MatrixXi::Zero(8, 6);
  const auto expect_refused = [](auto action) {
    expect_finding("shape-mismatch", {"not contiguous"}, action);
  };
  expect_refused([&] { in(a.block(0, 0, 4, 4)); });
  expect_refused([&] { out(a.row(1)); });
  expect_refused([&] { inout(a.diagonal()); });
  expect_refused([&] { in(Eigen::Map<const VectorXf, 0, Eigen::InnerStride<2>>(a.data(), 24)); });
  expect_refused([&] { Strips<float>().add(a.row(1)); });
  expect_refused([&] { entry(integers.row(0), ids::x); });
  expect_refused([&] { DenseView(a.topRows(4), {4, 6, Layout::column_major}); });
  expect_refused([&] { ImageView(a.topRows(4), {6, 4}); });
  expect_refused([&] { return CsrView<float>{5, 5, integers.row(0), integers.col(0), a.col(0)}; });
  expect_refused([&] { return CsrView<float>{7, 7, integers.col(0), integers.col(1), a.row(0)}; });
}

TEST(Eigen, AColumnMajorMatrixIsNotTakenForRows) {
  const Engine engine;
  const MatrixXf a = MatrixXf::Random(8, 6);
  const MatrixXf square = MatrixXf::Random(6, 6);
  MatrixXf c = MatrixXf::Constant(8, 6, -1);
  const DenseShape by_columns{8, 6, Layout::column_major};
  expect_finding("shape-mismatch", {"B is a column-major", "Layout::column_major"}, [&] {
    gemm(engine, {a, by_columns}, {square, {6, 6}}, {c, by_columns});
  });
  expect_finding("shape-mismatch", {"the source is a column-major"}, [&] {
    blur(engine, ImageView(a, {8, 6}), ImageView(c, {8, 6}), {1, 0});
  });
  expect_finding("shape-mismatch", {"\"a\"", "column-major", "(6, 8)"}, [&] {
    Kernel(engine, twice_source).run({.global = {6, 8}}, in(a, ids::y), out(c, ids::y));
  });
  // Its memory is also the rows of its transpose.
  gemm(engine, {a, {6, 8}}, {square, {6, 6, Layout::column_major}}, {c, by_columns}, {.transpose_a = true});
  EXPECT_TRUE(c.isApprox(a * square));
}

}  // namespace
}  // namespace clfit::test
