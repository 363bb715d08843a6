#include "io/formats.hpp"

#include <complex>
#include <limits>

#include "files.hpp"
#include "support/findings.hpp"

namespace clfit::io {
namespace {

using test::expect_finding;
using testing::ElementsAre;

class Table : public FileTest {
 protected:
  template <class Value = double>
  std::vector<Value> read(const std::string& text, const ReadOptions& options = {}) {
    return values_of<Value>(read_array(file(text), options));
  }

  void expect_refusal(const std::string& text, const std::string& id, int line, const std::string& cause,
                      const ReadOptions& options = {}) {
    SCOPED_TRACE(text);
    const std::string place = line > 0 ? fmt::format("bad.csv, line {}:", line) : "bad.csv:";
    expect_finding(id, {place, cause}, [&] { read_array(file(text, "bad.csv"), options); });
  }
};

std::string utf16(const std::u16string& text) { return bytes_of(std::vector(text.begin(), text.end())); }

TEST_F(Table, EveryWritersLayoutGivesTheSameMatrix) {
  for (const std::string& text : std::vector<std::string>{
           "1.5 -2\n3 4000.25\n",
           "# a,b\n1.500000000000000000e+00,-2.000000000000000000e+00\n3.0e+00,4.00025e+03\n",
           "   1.5000000e+00\t  -2.0000000e+00\t\r\n   3.0000000e+00\t   4.0002500e+03\t\r\n",
           "% note\n\n 1.5,\t-2 \n \n 3,\t4000.25",
           "1.5\t\t-2\r3\t\t4000.25\r",
           "a,b\n1.5,-2\n3,4000.25\n",
           ",0,1\n0,1.5,-2.0\n1,3.0,4000.25\n",
           "\tx\ty\n2020\t1.5\t-2\n2021\t3\t4000.25\n",
           ",2020,2021\n0,1.5,-2.0\n1,3.0,4000.25\n",
           ";0,5;1st\nOslo;1,5;-2\nRome;3;4000,25\n",
           "Unnamed: 0,a,b\n0,1.5,-2\n1,3,4000.25\n",
           "city,\"a, b\",\"c \"\"d\"\"\"\nOslo,1.5,-2\n\"Rome, Italy\",3,4000.25\n",
           "\"\",\"V1\",\"V2\"\n\"1\",1.5,-2\n\"2\",3,4000.25\n",
           "\"\";\"V1\";\"V2\"\n\"1\";1,5;-2\n\"2\";3;4000,25\n",
           "\"V1\" \"V2\"\n\"1\" 1.5 -2\n\"2\" 3 4000.25\n",
           "\"\",\"2020\",\"2021\"\n\"1\",1.5,-2\n\"2\",3,4000.25\n",
           "New York\t1.5\t-2\nSan Jose\t3\t4000.25\n",
           "V1 V2\n1 1.5 -2\n2 3 4000.25\n",
           "\"1\" 1.5 -2\n\"2\" 3 4000.25\n",
           "\xef\xbb\xbf\"1.5\",\"-2\"\r\n\"3\",\"4000.25\"\r\n",
           "\"1,5\",-2\n3,\"4000,25\"\n",
           "1,5\t\u22122\n3\t4000,25\n",
           ";;\n1,5;-2;\n3;4000,25;\n;;\n",
           "sep=|\n1.5|-2\n3|4000.25\n",
           "# name: A\n# type: matrix\n 1.5 -2\n 3 4000.25\n\n\n",
           utf16(u"\ufeffgr\u00f6\u00dfe\t\u6e29\u5ea6\r\n1.5\t-2\r\n3\t4000.25\r\n"),
       }) {
    SCOPED_TRACE(text);
    EXPECT_THAT(read(text), ElementsAre(1.5, -2, 3, 4000.25));
    EXPECT_THAT(read_array(file(text)).shape, ElementsAre(2, 2));
  }
}

TEST_F(Table, OneRowOrColumnMayBeAVector) {
  for (const char* text : {"1.5\n2\n", "1.5,2\n", "x\n1.5\n2\n", ",0\n0,1.5\n1,2.0\n", "sep=;\n1,5\n2\n"}) {
    const FileArray vector = read_array(file(text), {.may_be_vector = true});
    EXPECT_TRUE(vector.may_be_vector) << text;
    EXPECT_THAT(values_of<double>(vector), ElementsAre(1.5, 2)) << text;
  }
  EXPECT_FALSE(read_array(file("1.5,2\n3,4\n")).may_be_vector);
  EXPECT_FALSE(read_array(file(npy_of("'|u1'", "(2, 1)", "ab"))).may_be_vector);
}

TEST_F(Table, OrdinaryWholeNumbersAreNotTakenForLabels) {
  EXPECT_THAT(read("0,1\n1,0\n"), ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(read("0,1,2\n3,4,5\n"), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(read("0\n1\n2\n"), ElementsAre(0, 1, 2));
  EXPECT_THAT(read("0.0,1\n0.5,0.5\n"), ElementsAre(0, 1, 0.5, 0.5));
  EXPECT_THAT(read("t,y\n0,0.5\n1,0.5\n"), ElementsAre(0, 0.5, 1, 0.5));
  EXPECT_THAT(read("sep=,\n1,5\n2,05\n", {.may_be_vector = true}), ElementsAre(1, 5, 2, 5));
}

TEST_F(Table, ComplexNumbersAndTruthValuesAreRead) {
  using C = std::complex<double>;
  for (const char* text : {" (1.0e+00+0.0e+00j)  (2.0e+00-3.0e-01j)\n", "1,2-0.3i\n", "(1+0j),(2+-0.3j)\n",
                           "1.0 + 0.0im\t2.0 - 0.3im\n", "1;2-0,3i\n"}) {
    EXPECT_THAT(read<C>(text), ElementsAre(C(1), C(2, -0.3))) << text;
  }
  EXPECT_THAT(read<std::complex<float>>("i,j\n2j,-1j\n", {TypeKind::f32}),
              ElementsAre(std::complex<float>(0, 2), std::complex<float>(0, -1)));
  EXPECT_THAT(read("TRUE,False\nNaN,-Inf\n"),
              ElementsAre(1, 0, testing::IsNan(), -std::numeric_limits<double>::infinity()));
}

TEST_F(Table, WholeNumbersAreExactInAnySpelling) {
  using Limits = std::numeric_limits<std::int64_t>;
  EXPECT_THAT(
      read<std::int64_t>("9007199254740993 9007199254740993.0 -9.223372036854775808e18 +0.0012D4 -0e99",
                         {TypeKind::i64}),
      ElementsAre(9007199254740993, 9007199254740993, Limits::min(), 12, 0));
  EXPECT_THAT(read<std::uint64_t>("1.8446744073709551615e19", {TypeKind::u64}), ElementsAre(~0ULL));
  EXPECT_THAT(read<std::int8_t>("-128 1270e-1", {TypeKind::i8}), ElementsAre(-128, 127));
  EXPECT_THAT(read<float>("16777218 16777217.0", {TypeKind::f32}), ElementsAre(16777218, 16777216));
  EXPECT_THAT(read("9007199254740993", {.rounding = Rounding::requested}), ElementsAre(0x1p53));
}

TEST_F(Table, ANumberThatTheTypeCannotHoldIsRefused) {
  using enum TypeKind;
  for (const auto& [kind, text] : std::vector<std::pair<TypeKind, std::string>>{{i8, "128"},
                                                                                {i8, "-129"},
                                                                                {u8, "-1"},
                                                                                {i64, "-9223372036854775809"},
                                                                                {u64, "18446744073709551616"},
                                                                                {i64, "9007199254740992.5"},
                                                                                {i32, "1e-400"},
                                                                                {i32, "1e99999999999"},
                                                                                {i32, "nan"},
                                                                                {f16, "65520"},
                                                                                {f16, "2049"},
                                                                                {f32, "1e-50"},
                                                                                {f32, "1e39"},
                                                                                {f32, "16777217"},
                                                                                {f64, "1e-400"},
                                                                                {f64, "1e400"},
                                                                                {f64, "9007199254740993"}}) {
    expect_refusal("1 2\n3 " + text + "\n", "value-out-of-range", 2, "column 2, the value \"" + text, {kind});
  }
}

TEST_F(Table, ADamagedCellIsNamedEvenInTheFirstRow) {
  for (const std::string cell :
       {"n/a", "NA", "\"\"", "#DIV/0!", "#N/A", "ca. 1.5", "(3)", "3-", "$5", "5%", "\uff11"}) {
    expect_refusal(cell + "\n2.5\n", "bad-entry", 1, "column 1");
    expect_refusal(cell + ",7\n2,3.5\n", "bad-entry", 1, "column 1");
    expect_refusal("a,b\n2,3.5\n" + cell + ",7\n", "bad-entry", 3, "column 1");
  }
  expect_refusal(",7\n2,3.5\n", "bad-entry", 1, "missing");
  expect_refusal("x,7\n2,3.5\n", "bad-entry", 1, "\"x\" is not a number");
  expect_refusal("1,2\n3,\n", "bad-entry", 2, "1 cell, but line 1 has 2");
  expect_refusal("1,2\n,\n3,4\n", "bad-entry", 2, "no values");
  expect_refusal("a,b,c\n1,2,\n", "bad-entry", 1, "3 names");
  expect_refusal("Title,\na,b\n1,2\n", "bad-entry", 1, "#");
  expect_refusal("Report,\n,\n1,2\n", "bad-entry", 1, "title");
  expect_refusal("a,b\n", "truncated-file", 0, "no row of numbers");
  expect_refusal("1.000000e+00\n2.000000e+00\n3.000000e+0", "truncated-file", 3, "cut off");
}

TEST_F(Table, WhatCanBeReadInTwoWaysIsRefused) {
  expect_refusal("0,1\n0.5,1.5\n", "ambiguous-table", 1, "header=False");
  expect_refusal("0,1,2\n7,8,9\n", "ambiguous-table", 1, "header=False");
  expect_refusal("0\n0.5\n1.5\n", "ambiguous-table", 1, "header=False");
  expect_refusal("0,0.5\n1,1.5\n", "ambiguous-table", 1, "index=False");
  expect_refusal("1,5\n2,05\n", "ambiguous-table", 1, "\"1,5\" may be two numbers");
  expect_refusal("1,5\n2,25\n", "ambiguous-table", 1, "sep=;", {.may_be_vector = true});
  expect_refusal("x\n1,5\n2,25\n", "bad-entry", 1, "sep=;");
  expect_refusal("7\t1,234\n", "ambiguous-table", 1, "\"1,234\" may mark decimals or thousands");
  expect_refusal("7;1.234\n", "ambiguous-table", 1, "\"1.234\" may mark decimals or thousands");
  expect_refusal("1.234;7\n1,5;7\n", "ambiguous-table", 2, "thousands");
  expect_refusal("3 3 2\n1 1 0.5\n3 2 1.5\n", "ambiguous-table", 1, "%%MatrixMarket");
  expect_refusal("row,col,value\n1,1,0.5\n", "unsupported-format", 1, "list of entries");
  expect_refusal("# type: sparse matrix\n1 1 0.5\n", "unsupported-format", 1, "Octave");
  EXPECT_THAT(read("7.000;1.234\n"), ElementsAre(7, 1.234));
  EXPECT_THAT(read("7;1,234\n"), ElementsAre(7, 1.234));
}

TEST_F(Table, UTF16IsConvertedAcrossBlocksAndMustBeWhole) {
  std::u16string text = u"\ufeff";
  for (int line = 0; line < 9000; ++line) text += u"# \U0001f600\n2.5\n";
  EXPECT_EQ(read(utf16(text)), std::vector<double>(9000, 2.5));
  expect_refusal(utf16(u"\ufeff1.5\n") + "2", "damaged-file", 0, "UTF-16");
}

}  // namespace
}  // namespace clfit::io
