#include <gmock/gmock.h>

#include "ops/gemm/sample.hpp"
#include "support/dense_check.hpp"
#include "support/findings.hpp"
#include "support/pretend.hpp"

namespace clfit::test {
namespace {

using testing::ElementsAre;

TEST(Gemm, MultipliesASmallCaseDoneByHand) {
  const std::vector<double> a{1, 2, 3, 4, 5, 6};
  const std::vector<double> b{1, 0, 1, 0, 1, 1};
  std::vector<double> c{10, 20, 30, 40};
  const Report report =
      gemm(Engine(), {a, {2, 3}}, {b, {2, 3}}, {c, {2, 2}}, {.alpha = 2, .beta = 1, .transpose_b = true});
  EXPECT_THAT(c, ElementsAre(18, 30, 50, 62));
  EXPECT_EQ(report.kernel, "direct");
  EXPECT_EQ(report.slices, 1);
}

TEST(Gemm, ReadsNeitherFactorWhenAlphaIsZero) {
  Dense<float> a(2, 3);
  Dense<float> b(3, 2);
  std::vector<float> c{1, 2, 3, 4};
  const Report report =
      gemm(Engine({.transfer = Transfer::copy}), a.view(), b.view(), {c, {2, 2}}, {.alpha = 0, .beta = 2});
  EXPECT_THAT(c, ElementsAre(2, 4, 6, 8));
  EXPECT_EQ(report.uploaded_bytes, 4 * sizeof(float));
}

TEST(Gemm, WorksOnTheCallersOwnBuffers) {
  const Engine owner;
  const Engine engine(owner.queue());
  Dense<float> a = Dense<float>(70, 90).randomised(1);
  const Dense<float> old_c(70, 70);
  const DeviceArray a_buffer(owner, a.elements);
  const DeviceArray c_buffer(owner, old_c.elements);
  const DeviceArray<float> borrowed_a(engine, a_buffer.handle());
  const DeviceArray<float> borrowed_c(engine, c_buffer.handle());
  const Report report = gemm(engine, {borrowed_a, a.shape}, {borrowed_a, a.shape}, {borrowed_c, old_c.shape},
                             {.transpose_b = true});
  EXPECT_EQ(first_wrong_element(a, a, old_c, c_buffer.read(), {.transpose_b = true}), "");
  EXPECT_EQ(report.uploaded_bytes + report.downloaded_bytes, 0);
}

// On a Hopper GPU, these are the values that the tensor-core kernel must hand to plain arithmetic.
TEST(Gemm, GivesWhatPlainArithmeticGivesAtTheEndsOfTheRange) {
  using Range = std::numeric_limits<float>;
  const Engine engine;
  const std::vector<std::pair<float, float>> factors{{Range::infinity(), 1},
                                                     {Range::infinity(), 0},
                                                     {1, -Range::infinity()},
                                                     {Range::quiet_NaN(), 1},
                                                     {Range::max(), 1},
                                                     {-1, Range::max()},
                                                     {Range::max(), 2},
                                                     {3e19F, -3e19F},
                                                     {Range::denorm_min(), 1e30F},
                                                     {3e30F, 1.2345678e-39F},
                                                     {1.2345678e-20F, 1.7654321e-20F},
                                                     {1.2345678e-37F, 1},
                                                     {0x1.234567p-50F, 0x1.fedcbap-50F},
                                                     {0x1p47F, 0x1p47F}};
  for (const auto& [of_a, of_b] : factors) {
    Dense<float> a = Dense<float>(140, 70).randomised(1);
    Dense<float> b = Dense<float>(70, 80).randomised(2);
    for (std::size_t step = 0; step < 70; ++step) a.at(131, step) = b.at(step, 66) = 0;
    a.at(131, 40) = of_a;
    b.at(40, 66) = of_b;
    const Dense<float> old_c(140, 80);
    Dense<float> c = old_c;
    gemm(engine, a.view(), b.view(), c.view());
    EXPECT_EQ(first_wrong_element(a, b, old_c, c.elements), "") << of_a << " x " << of_b;
  }
}

TEST(Gemm, FallsBackWithOneWarningWhenTheTensorCoresFailTheirTest) {
  const Engine engine({.device = "cpu"});
  choose_kernels_as_for(engine, DeviceType::gpu, "sm_90");
  ops::GemmSample sample{TypeKind::f32, 70, 70, 70};
  ops::GemmRequest request = sample.request();
  const Report report = ops::multiply_dense(engine, request);
  EXPECT_TRUE(sample.is_right());
  EXPECT_THAT(report.kernel, testing::StartsWith("tiled"));
  ASSERT_EQ(report.warnings.size(), 1);
  EXPECT_EQ(report.warnings[0].id, "tensor-cores-unusable");
  EXPECT_THAT(ops::multiply_dense(engine, request).warnings, testing::IsEmpty());
}

TEST(GemmSample, NoticesOneWrongElementAndALossOfPrecision) {
  for (const TypeKind kind : {TypeKind::f32, TypeKind::f64}) {
    ops::GemmSample sample{kind, 150, 140, 250};
    sample.add_extreme_values();
    EXPECT_FALSE(sample.is_right());
    ops::multiply_dense(Engine(), sample.request());
    EXPECT_TRUE(sample.is_right());
    for (const std::size_t position : {std::size_t{777}, std::size_t{150 * 140 - 1}}) {
      ops::GemmSample damaged = sample;
      damaged.c.set(position, 0);
      EXPECT_FALSE(damaged.is_right());
    }
    for (std::size_t index = 0; index < std::size_t{150} * 140; ++index)
      sample.c.set(index, sample.c[index] * (1 + 500 * sample.c.epsilon()));
    EXPECT_FALSE(sample.is_right());
  }
}

TEST(Gemm, RefusesOperandsThatDoNotAgree) {
  const Engine engine;
  std::vector<float> a(12);
  std::vector<float> b(20);
  std::vector<float> c(16);
  expect_finding("shape-mismatch", {"A is 3 x 4", "B transposed is 5 x 4"}, [&] {
    gemm(engine, {a, {3, 4}}, {b, {4, 5}}, {c, {3, 4}}, {.transpose_b = true});
  });
  expect_finding("shape-mismatch", {"C is 5 x 3", "C must be 3 x 5"}, [&] {
    gemm(engine, {a, {3, 4}}, {b, {4, 5}}, {c, {5, 3}});
  });
  expect_finding("shape-mismatch", {"A is 4 x 4", "has 12"}, [&] {
    gemm(engine, {a, {4, 4}}, {b, {4, 4}}, {c, {4, 4}});
  });
  expect_finding("aliased-arrays", {"B and C"}, [&] { gemm(engine, {c, {4, 4}}, {b, {4, 4}}, {b, {4, 4}}); });
  expect_finding("does-not-fit", {"budget is 100 bytes"}, [&] {
    gemm(Engine({.memory_bytes = 100}), {a, {3, 4}}, {b, {4, 5}}, {c, {3, 5}});
  });
}

TEST(Gemm, UpdatesOneBlockOfAMatrixFromItsOthers) {
  std::vector<double> matrix{0, 2, 3, 10};
  const auto block = [&](std::size_t first) { return std::span(matrix).subspan(first); };
  const DenseShape one{1, 1, Layout::row_major, 2};
  gemm(Engine(), {block(2), one}, {block(1), one}, {block(3), one}, {.alpha = -1, .beta = 1});
  EXPECT_THAT(matrix, ElementsAre(0, 2, 3, 4));
}

}  // namespace
}  // namespace clfit::test
