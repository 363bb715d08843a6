#include <cmath>
#include <complex>
#include <limits>
#include <numeric>

#include "base/element_type.hpp"
#include "files.hpp"
#include "support/findings.hpp"

namespace clfit::io {
namespace {

using test::expect_finding;
using testing::ElementsAre;

template <class Element>
ConstArrayView array_of(TypeKind kind, std::vector<Element> values, std::vector<std::size_t> shape = {},
                        Layout layout = Layout::row_major) {
  if (shape.empty()) shape = {values.size()};
  const auto owner = std::make_shared<std::vector<Element>>(std::move(values));
  return {owner->data(), numeric_type(kind), shape, layout, owner};
}

TEST(Convert, SmallWholeNumbersSurviveEveryPairOfIntegerAndFloatKinds) {
  const ConstArrayView source =
      array_of<double>(TypeKind::f64, {0, 1, 127, 64}, {2, 2}, Layout::column_major);
  EXPECT_EQ(converted(source, TypeKind::f64).data, source.data);
  for (int from = 0; from <= static_cast<int>(TypeKind::f64); ++from) {
    for (int to = 0; to <= static_cast<int>(TypeKind::f64); ++to) {
      const ConstArrayView result =
          converted(converted(source, static_cast<TypeKind>(from)), static_cast<TypeKind>(to));
      EXPECT_EQ(result.layout, Layout::column_major);
      EXPECT_THAT(values_of<double>(converted(result, TypeKind::f64)), ElementsAre(0, 1, 127, 64));
    }
  }
}

TEST(Convert, BoolsAndComplexNumbersConvert) {
  using C = std::complex<float>;
  EXPECT_THAT(values_of<C>(converted(array_of<char>(TypeKind::boolean, {0, 7}), TypeKind::c64)),
              ElementsAre(C(0), C(1)));
  EXPECT_THAT(values_of<char>(converted(array_of<float>(TypeKind::f32, {0, 0.5}), TypeKind::boolean)),
              ElementsAre(0, 1));
  const ConstArrayView complex = array_of<std::complex<double>>(TypeKind::c128, {{1, 2}, {3, -4}});
  EXPECT_THAT(values_of<C>(converted(complex, TypeKind::c64)), ElementsAre(C(1, 2), C(3, -4)));
  expect_finding("wrong-element-type", {"x.npy", "imaginary"},
                 [&] { converted(complex, TypeKind::f64, "x.npy"); });
}

TEST(Convert, HalvesRoundToEvenAndComeBackExactly) {
  const ConstArrayView floats =
      array_of<double>(TypeKind::f64, {1 + 0x1p-11, 1 + 0x3p-11, -65519, 0x1p-24, 0x1p-25, 0x7ffp-25});
  const ConstArrayView halves = converted(floats, TypeKind::f16, "floats", Rounding::requested);
  EXPECT_THAT(values_of<std::uint16_t>(halves), ElementsAre(0x3c00, 0x3c02, 0xfbff, 1, 0, 0x400));
  EXPECT_THAT(values_of<double>(converted(halves, TypeKind::f64)),
              ElementsAre(1, 1 + 0x1p-9, -65504, 0x1p-24, 0, 0x1p-14));
}

TEST(Convert, InfinityAndNanPass) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const ConstArrayView floats = array_of<double>(TypeKind::f64, {0, -infinity, std::nan("")});
  for (const TypeKind kind : {TypeKind::f16, TypeKind::f32}) {
    EXPECT_THAT(values_of<double>(converted(converted(floats, kind), TypeKind::f64)),
                ElementsAre(0, -infinity, testing::IsNan()));
  }
}

TEST(Convert, ARequestedPrecisionRoundsWholeNumbersAndDropsOnlyNegligibleValues) {
  const auto as_floats = [](const ConstArrayView& array) {
    return values_of<float>(converted(array, TypeKind::f32, "x.npy", Rounding::requested));
  };
  EXPECT_THAT(as_floats(array_of<int>(TypeKind::i32, {16777217})), ElementsAre(16777216));
  std::vector<double> values(5000, 1e-50);
  values[1] = std::numeric_limits<double>::infinity();
  expect_finding("value-out-of-range", {"1e-50", "zero"},
                 [&] { as_floats(array_of(TypeKind::f64, values)); });
  values.back() = -1e-30;
  EXPECT_EQ(as_floats(array_of(TypeKind::f64, values)).front(), 0);
  expect_finding("value-out-of-range", {"1e+39"},
                 [&] { as_floats(array_of<double>(TypeKind::f64, {1e39})); });
}

TEST(Convert, TheFirstValueThatDoesNotFitIsNamed) {
  const auto expect_refusal = [](const ConstArrayView& array, TypeKind kind, const std::string& cause) {
    expect_finding("value-out-of-range", {cause}, [&] { converted(array, kind); });
  };
  std::vector<double> many(2'000'000);
  many[1'000'003] = 1e300;
  many.back() = 1e301;
  expect_refusal(array_of(TypeKind::f64, many, {1000, 2000}, Layout::column_major), TypeKind::f32,
                 "1e+300 at index [3, 1000] does not fit f32");
  expect_refusal(array_of<std::complex<double>>(TypeKind::c128, {{}, {0, 1e39}}), TypeKind::c64, "index [1]");
  expect_refusal(array_of<int>(TypeKind::i32, {65520}), TypeKind::f16, "65520");
  expect_refusal(array_of<double>(TypeKind::f64, {1, 1e-50}), TypeKind::f32, "would become zero");
  expect_refusal(array_of<int>(TypeKind::i32, {16777218, 16777217}), TypeKind::f32, "16777217 at index [1]");
  using Limits = std::numeric_limits<std::int64_t>;
  expect_refusal(array_of<std::int64_t>(TypeKind::i64, {Limits::min(), Limits::max()}), TypeKind::f64,
                 "index [1]");
  expect_refusal(array_of<std::uint64_t>(TypeKind::u64, {1ULL << 63U, ~0ULL}), TypeKind::f64, "index [1]");
  expect_refusal(array_of<int>(TypeKind::i32, {-1}), TypeKind::u64, "-1");
  expect_refusal(array_of<std::uint64_t>(TypeKind::u64, {~0ULL}), TypeKind::i64, "18446744073709551615");
  expect_refusal(array_of<double>(TypeKind::f64, {0x1p63}), TypeKind::i64, "i64");
  expect_refusal(array_of<double>(TypeKind::f64, {1.5}), TypeKind::i32, "1.5");
  expect_refusal(array_of<double>(TypeKind::f64, {std::nan("")}), TypeKind::u8, "nan");
}

TEST(Convert, ColumnMajorOrderIsTransposedOverEveryAxis) {
  std::vector<int> positions(std::size_t{35} * 2 * 3 * 33);
  std::iota(positions.begin(), positions.end(), 0);
  std::vector<int> expected;
  for (int a = 0; a < 35; ++a) {
    for (int b = 0; b < 2; ++b) {
      for (int c = 0; c < 3; ++c) {
        for (int d = 0; d < 33; ++d) expected.push_back(a + 35 * (b + 2 * (c + 3 * d)));
      }
    }
  }
  const ConstArrayView result =
      in_row_major(array_of(TypeKind::i32, positions, {35, 2, 1, 3, 33}, Layout::column_major));
  EXPECT_EQ(result.layout, Layout::row_major);
  EXPECT_EQ(values_of<int>(result), expected);
  EXPECT_EQ(in_row_major(result).data, result.data);

  const ConstArrayView column =
      array_of(TypeKind::i32, positions, {positions.size(), 1}, Layout::column_major);
  EXPECT_EQ(in_row_major(column).data, column.data);
}

}  // namespace
}  // namespace clfit::io
