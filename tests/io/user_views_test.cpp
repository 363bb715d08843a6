// The functions of clfit/files.hpp on views that a caller made.
#include <complex>
#include <limits>

#include "files.hpp"
#include "io/file/input.hpp"
#include "support/findings.hpp"

namespace clfit::io {
namespace {

using test::expect_finding;
using testing::ElementsAre;
using UserViews = FileTest;

TEST_F(UserViews, MisalignedDataIsConvertedTransposedAndWritten) {
  const std::string values = bytes_of<double>({1, 2, 3, 4, 5, 6});
  const std::string memory = "x" + values;
  const ConstArrayView view{memory.data() + 1, numeric_type(TypeKind::f64), {2, 3}, Layout::column_major};
  EXPECT_THAT(values_of<int>(converted(view, TypeKind::i32)), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(values_of<double>(in_row_major(view)), ElementsAre(1, 3, 5, 2, 4, 6));
  write_array(folder() / "a.npy", view);
  const std::string written = read_file(folder() / "a.npy");
  EXPECT_THAT(written, testing::HasSubstr("{'descr': '<f8', 'fortran_order': True, 'shape': (2, 3), }"));
  EXPECT_EQ(written.substr(128), values);
}

TEST_F(UserViews, AnEmptyArrayNeedsNoData) {
  const ConstArrayView empty{nullptr, numeric_type(TypeKind::f32), {0, 3}, Layout::column_major};
  write_array(folder() / "a.npy", in_row_major(converted(empty, TypeKind::u8)));
  const FileArray array = read_array(folder() / "a.npy");
  EXPECT_THAT(array.shape, ElementsAre(0, 3));
  EXPECT_EQ(array.type.kind, TypeKind::u8);
}

TEST_F(UserViews, ThePaddingOfThreeLanesIsNotConverted) {
  const std::vector<float> lanes{1, 2, 3, std::numeric_limits<float>::quiet_NaN(), 4, 5, 6, 0.5};
  const ConstArrayView result = converted({lanes.data(), numeric_type(TypeKind::f32, 3), {2}}, TypeKind::u8);
  EXPECT_THAT(values_of<std::uint32_t>(result), ElementsAre(0x030201, 0x060504));
}

TEST_F(UserViews, EveryFunctionRefusesAViewThatDescribesNoArray) {
  const auto expect_refusal = [&](const ConstArrayView& view, const char* id, const char* cause) {
    expect_finding(id, {cause, "a.npy"}, [&] { write_array(folder() / "a.npy", view); });
    expect_finding(id, {cause, "weights"}, [&] { converted(view, TypeKind::f32, "weights"); });
    expect_finding(id, {cause}, [&] { in_row_major(view); });
  };
  const double value = 1;
  const ElementType f64 = numeric_type(TypeKind::f64);
  expect_refusal({nullptr, f64, {2, 2}, Layout::column_major}, "usage", "null");
  expect_refusal({nullptr, f64, {}}, "usage", "null");
  expect_refusal({&value, {}, {1}}, "wrong-element-type", "0 bytes");
  expect_refusal({&value, {.kind = TypeKind::f64}, {1}}, "wrong-element-type", "0 bytes");
  expect_refusal({&value, {TypeKind::f64, 4}, {2}}, "wrong-element-type", "4 bytes");
  expect_refusal(
      {&value, {.kind = TypeKind::record, .size_bytes = 8, .fields = {{"a", 0, {TypeKind::f64, 2}}}}, {1}},
      "wrong-element-type", "2 bytes");
  expect_refusal({&value, f64, {1ULL << 31U, 1ULL << 31U}}, "size-too-large", "2147483648");
  EXPECT_TRUE(std::filesystem::is_empty(folder()));
}

TEST_F(UserViews, WhatNpyCannotHoldIsRefusedAndTheOldFileStays) {
  const auto path = file("old", "a.npy");
  const std::vector<double> memory(2);
  const auto expect_refusal = [&](ElementType type, const char* id, const char* cause, std::size_t axes = 1) {
    const ConstArrayView view{memory.data(), std::move(type), std::vector<std::size_t>(axes, 1),
                              Layout::column_major};
    expect_finding(id, {cause}, [&] { write_array(path, view); });
  };
  const ElementType f32 = numeric_type(TypeKind::f32);
  const auto record = [](std::vector<Field> fields) {
    return ElementType{.kind = TypeKind::record, .size_bytes = 8, .fields = std::move(fields)};
  };
  expect_refusal({TypeKind::pointer, 8}, "unsupported-type", "pointers");
  expect_refusal(numeric_type(TypeKind::f32, 4), "unsupported-type", "column-major");
  expect_refusal(record({{"a", 0, f32}, {"b", 2, f32}}), "unsupported-type", "overlap");
  expect_refusal(record({{"a", 0, f32, {1ULL << 62U}}}), "wrong-element-type", "pass its end");
  expect_refusal(record({{"a", 0, f32}, {"a", 4, f32}}), "unsupported-type", "two fields");
  expect_refusal(record({{"gr\xf6\xdf", 0, f32}}), "damaged-file", "UTF-8");
  expect_refusal(f32, "size-too-large", "64 axes", 65);
  EXPECT_EQ(read_file(path), "old");
}

TEST_F(UserViews, TextIsReadAsAComplexKindOnRequest) {
  using C = std::complex<float>;
  for (const char* text : {"1.5\n-2\n", "%%MatrixMarket matrix array real general\n2 1\n1.5\n-2\n"})
    EXPECT_THAT(values_of<C>(read_array(file(text), {TypeKind::c64})), ElementsAre(C(1.5), C(-2)));
}

TEST_F(UserViews, AnOutputFileAppearsOnlyWhenCommittedAndThenTakesNoMore) {
  clfit::OutputFile output(folder() / "notes");
  output.write("one");
  EXPECT_FALSE(std::filesystem::exists(folder() / "notes"));
  output.commit();
  expect_finding("usage", {"committed"}, [&] { output.write("two"); });
  EXPECT_EQ(read_file(folder() / "notes"), "one");
}

}  // namespace
}  // namespace clfit::io
