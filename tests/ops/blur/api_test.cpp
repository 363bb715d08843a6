#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "clfit/blur.hpp"
#include "support/findings.hpp"

namespace clfit::test {
namespace {

using testing::ElementsAre;
using testing::FloatNear;

TEST(Blur, GivesSciPysWeightsAlongTheAxisThatHasASigma) {
  const Engine engine;
  const std::vector<float> dot{0, 0, 0, 0, 0, /**/ 0, 0, 1, 0, 0};
  std::vector<float> spread(10, NAN);
  const ImageShape shape{.rows = 2, .columns = 5};
  const Report report = blur(engine, ImageView(dot, shape), ImageView(spread, shape), {.sigma_x = 0.5});
  // From scipy.ndimage.gaussian_filter1d([0, 0, 1.0, 0, 0], 0.5).
  const auto near = [](float weight) { return FloatNear(weight, 1e-7F); };
  EXPECT_THAT(spread, ElementsAre(0, 0, 0, 0, 0, near(2.63865083e-4F), near(0.106450772F), near(0.786570726F),
                                  near(0.106450772F), near(2.63865083e-4F)));
  EXPECT_EQ(report.slices, 1U);
}

TEST(Blur, CentresEvenTapsAsSciPyDoesAndMovesNothingBetweenDeviceArrays) {
  const Engine engine;
  const DeviceArray source(engine, std::vector<float>{1, 2, 4, 8});
  const DeviceArray<float> target(engine, 4);
  const ImageShape shape{.rows = 4, .columns = 1};
  const Report report = filter(engine, ImageView(source, shape), ImageView(target, shape),
                               {.taps_y = {10, 1}, .border = Border::wrap});
  // scipy.ndimage.correlate1d([1, 2, 4, 8], [10, 1], mode="wrap")
  EXPECT_THAT(target.read(), ElementsAre(81, 12, 24, 48));
  EXPECT_EQ(report.downloaded_bytes, 0U);
}

TEST(Blur, SpreadsANanNoFurtherThanTheFilterReaches) {
  const ImageShape shape{.rows = 40, .columns = 50};
  std::vector<float> source(2000, 1);
  source[20 * 50 + 30] = NAN;
  std::vector<float> target(2000);
  blur(Engine(), ImageView(source, shape), ImageView(target, shape), {.sigma_x = 1, .sigma_y = 2});
  for (int index = 0; index < 2000; ++index) {
    const bool is_reached = std::abs(index / 50 - 20) <= 8 && std::abs(index % 50 - 30) <= 4;
    EXPECT_EQ(std::isnan(target[index]), is_reached) << index;
  }
}

TEST(Blur, LendsNoColourFromTransparentPixelsAndLeavesTheGapsAlone) {
  // Each row is an opaque pixel of 100, a transparent one of 250, and a gap.
  const std::vector<std::uint8_t> source{100, 200, 250, 0, 9, /**/ 100, 200, 250, 0, 9};
  std::vector<std::uint8_t> target(10, 77);
  const ImageShape shape{.rows = 2, .columns = 2, .channels = 2, .row_stride_samples = 5};
  blur(Engine(), ImageView(source, shape), ImageView(target, shape), {.sigma_x = 1, .alpha_channel = 1});
  // scipy.ndimage.gaussian_filter1d([200.0, 0], 1) is 129.1 and 70.9.
  EXPECT_THAT(target, ElementsAre(100, 129, 100, 71, 77, 100, 129, 100, 71, 77));
}

TEST(Blur, LeavesNoDataOutOfTheAverageAndInItsPlace) {
  const Engine engine;
  const std::vector<float> source{5, -9999, 5, NAN, 5};
  std::vector<float> target(5);
  const ImageShape shape{.rows = 1, .columns = 5};
  const Gaussian gaussian{.sigma_x = 1, .no_data = -9999};
  blur(engine, ImageView(source, shape), ImageView(target, shape), gaussian);
  const auto five = FloatNear(5, 1e-5F);
  EXPECT_THAT(target, ElementsAre(five, -9999, five, testing::IsNan(), five));

  const DeviceArray on_device(engine, source);
  expect_finding("usage", {"device array"},
                 [&] { blur(engine, ImageView(on_device, shape), ImageView(target, shape), gaussian); });
  expect_finding("shape-mismatch", {"alpha_channel is 1", "1 channel"}, [&] {
    blur(engine, ImageView(source, shape), ImageView(target, shape), {.alpha_channel = 1});
  });
}

TEST(Blur, TakesAnEmptyImageAndTwoHalvesOfOneArray) {
  const Engine engine;
  std::vector<float> both{1, 2, 0, 0, /**/ 3, 4, 0, 0};
  EXPECT_EQ(blur(engine, ImageView(both, {0, 7}), ImageView(both, {0, 7}), {1, 1}).slices, 0U);
  const ImageShape half{.rows = 2, .columns = 2, .row_stride_samples = 4};
  filter(engine, ImageView(both, half), ImageView(std::span(both).subspan(2), half), {.taps_x = {2}});
  EXPECT_THAT(both, ElementsAre(1, 2, 2, 4, 3, 4, 6, 8));
}

TEST(Blur, RefusesWhatItCannotDoAndSaysWhy) {
  const Engine engine;
  std::vector<float> source(60);
  std::vector<float> target(60);
  const auto with_shapes = [&](const ImageShape& from, const ImageShape& to) {
    return [&, from, to] { blur(engine, ImageView(source, from), ImageView(target, to), {1, 1}); };
  };
  expect_finding("shape-mismatch", {"6 x 10 x 1", "10 x 6 x 1"}, with_shapes({6, 10}, {10, 6}));
  expect_finding("shape-mismatch", {"0 channels"}, with_shapes({2, 6, 0}, {2, 6, 0}));
  expect_finding("shape-mismatch", {"the target", "65", "60"}, with_shapes({6, 10}, {6, 10, 1, 11}));
  expect_finding("shape-mismatch", {"the source", "is 10"}, with_shapes({2, 10, 3, 10}, {2, 10, 3}));
  expect_finding("size-too-large", {"1000000000"}, with_shapes({1, SIZE_MAX / 2 + 1, 2}, {1, 1, 2}));

  const ImageView from(source, {6, 10});
  const ImageView to(target, {6, 10});
  expect_finding("aliased-arrays", {"overlap"}, [&] { blur(engine, to, to, {1, 1}); });
  for (const double sigma : {-1.0, 1000.5, std::nan("")})
    expect_finding("bad-filter", {"sigma", "0 to 1000"}, [&] { blur(engine, from, to, {1, sigma}); });
  expect_finding("bad-filter", {"taps_y[1]", "f32"}, [&] { filter(engine, from, to, {{1}, {1, 1e300}}); });
  expect_finding("bad-filter", {"65536"}, [&] { filter(engine, from, to, {std::vector<double>(65536)}); });
  expect_finding("does-not-fit", {"81 taps", "the budget is 256 bytes"}, [&] {
    blur(Engine({.memory_bytes = 256}), from, to, {10, 10});
  });
}

TEST(BlurJob, IsPlannedWithoutRunningAndReadsItsSourceAnewInEachRun) {
  std::vector<float> source(4000, 1);
  std::vector<float> target(4000, 7);
  const ImageShape shape{.rows = 200, .columns = 20};
  const Job job = filter_job(Engine({.memory_bytes = 8192}), ImageView(source, shape),
                             ImageView(target, shape), {.taps_y = {1, 1, 1}});
  const Plan plan = job.plan();
  EXPECT_GT(plan.slice_count(), 3U);
  EXPECT_THAT(target, testing::Each(7));
  EXPECT_EQ(job.run().slices, plan.slice_count());
  EXPECT_THAT(target, testing::Each(3));
  std::ranges::fill(source, 2);
  job.run();
  EXPECT_THAT(target, testing::Each(6));
}

template <class Sample>
ArrayView untyped_image(std::vector<Sample>& samples, TypeKind kind, std::vector<std::size_t> shape) {
  return {samples.data(), numeric_type(kind), std::move(shape)};
}

TEST(BlurJob, FiltersEachPageOfAnUntypedArrayAloneInAnyTypeOfNumber) {
  const Engine engine;
  const SeparableFilter add_next_row{.taps_y = {0, 1, 1}, .border = Border::constant};
  std::vector<std::int8_t> source{1, -2, 10, 20, /**/ 100, 3, 100, 4};
  std::vector<std::int8_t> target(8);
  const auto filter_bytes = [&](LastAxis last_axis) {
    filter_job(engine, untyped_image(source, TypeKind::i8, {2, 2, 2}),
               untyped_image(target, TypeKind::i8, {2, 2, 2}), add_next_row, {last_axis})
        .run();
    return target;
  };
  EXPECT_THAT(filter_bytes(LastAxis::columns), ElementsAre(11, 18, 10, 20, 127, 7, 100, 4));
  EXPECT_THAT(filter_bytes(LastAxis::by_shape), ElementsAre(101, 1, 110, 24, 100, 3, 100, 4));

  using Complex = std::complex<float>;
  std::vector<Complex> waves{{1, 2}, {3, 4}, {10, 20}, {30, 40}};
  std::vector<Complex> sums(4);
  filter_job(engine, untyped_image(waves, TypeKind::c64, {2, 2}), untyped_image(sums, TypeKind::c64, {2, 2}),
             add_next_row)
      .run();
  EXPECT_THAT(sums, ElementsAre(Complex(11, 22), Complex(33, 44), Complex(10, 20), Complex(30, 40)));
}

TEST(BlurJob, RefusesUntypedArraysThatAreNotTwoImagesAlike) {
  const Engine engine;
  std::vector<float> samples(400);
  std::vector<float> results(400);
  const ArrayView source = untyped_image(samples, TypeKind::f32, {6, 10});
  const ArrayView target = untyped_image(results, TypeKind::f32, {6, 10});
  const auto with = [&](const ArrayView& from, const ArrayView& to, const Gaussian& gaussian = {1, 1}) {
    return [=] { blur_job(engine, from, to, gaussian); };
  };
  const auto both = [&](const ElementType& type, const std::vector<std::size_t>& shape,
                        const Gaussian& gaussian = {1, 1}) {
    return with({samples.data(), type, shape}, {results.data(), type, shape}, gaussian);
  };
  const ElementType f32 = source.type;
  expect_finding("usage", {"the target", "null"}, with(source, {nullptr, f32, {6, 10}}));
  expect_finding("aliased-arrays", {"overlap"}, with(source, {&samples[59], f32, {6, 10}}));
  expect_finding("shape-mismatch", {"(6, 10)", "(10, 6)"}, with(source, {target.data, f32, {10, 6}}));
  expect_finding("shape-mismatch", {"column-major"},
                 with(source, {target.data, f32, {6, 10}, Layout::column_major}));
  expect_finding("wrong-element-type", {"float", "int"},
                 with(source, untyped_image(results, TypeKind::i32, {6, 10})));
  expect_finding("shape-mismatch", {"rows and columns"}, both(f32, {60}));
  expect_finding("shape-mismatch", {"ImageOptions::last_axis"}, both(f32, {3, 8, 8}));
  expect_finding("size-too-large", {}, both(f32, {SIZE_MAX / 2, 4}));
  expect_finding("wrong-element-type", {"last axis"}, both(numeric_type(TypeKind::f32, 4), {6, 10}));
  expect_finding("wrong-element-type", {"bool"}, both(numeric_type(TypeKind::boolean), {6, 10}));
  expect_finding("wrong-element-type", {"alpha"},
                 both(numeric_type(TypeKind::c64), {6, 10, 2}, {.alpha_channel = 1}));
  expect_finding("bad-filter", {"Border"}, with(source, target, {1, 1, static_cast<Border>(5)}));
}

}  // namespace
}  // namespace clfit::test
