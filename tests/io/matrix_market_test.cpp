#include <sys/stat.h>

#include <complex>
#include <limits>
#include <map>
#include <random>
#include <thread>

#include "files.hpp"
#include "io/csr/matrix.hpp"
#include "io/text/line_reader.hpp"
#include "support/findings.hpp"

namespace clfit::io {
namespace {

using test::expect_finding;
using testing::ElementsAre;

std::string market(const std::string& kind, const std::string& body) {
  return "%%MatrixMarket matrix " + kind + "\n" + body;
}
std::string general(const std::string& body) { return market("coordinate real general", body); }

class MatrixMarket : public FileTest {
 protected:
  template <class Value = double>
  std::vector<Value> by_rows(const std::string& text) {
    return values_of<Value>(in_row_major(read_array(file(text))));
  }

  void expect_refusal(const std::string& text, const std::string& id, int line, const std::string& cause) {
    SCOPED_TRACE(text.substr(0, 200));
    const std::string place = line > 0 ? fmt::format("bad.mtx, line {}:", line) : "bad.mtx:";
    expect_finding(id, {place, cause}, [&] { read_sparse(file(text, "bad.mtx")); });
    expect_finding(id, {place, cause}, [&] { read_array(folder() / "bad.mtx"); });
  }
};

TEST_F(MatrixMarket, SortsColumnsSumsDuplicatesAndKeepsZeros) {
  const CsrArrays matrix = read_sparse(file(general("3 4 5\n3 2 7\n1 4 1.5\n1 1 0\n3 2 -7\n1 2 2\n")));
  EXPECT_EQ(matrix.rows, 3);
  EXPECT_EQ(matrix.columns, 4);
  EXPECT_THAT(values_of<int>(matrix.row_offsets), ElementsAre(0, 3, 3, 4));
  EXPECT_THAT(values_of<int>(matrix.column_indices), ElementsAre(0, 1, 3, 1));
  EXPECT_THAT(values_of<double>(matrix.values), ElementsAre(0, 2, 1.5, 0));
}

TEST_F(MatrixMarket, ExpandsEverySymmetry) {
  using C = Complex;
  EXPECT_THAT(by_rows(market("coordinate integer symmetric", "2 2 2\n1 1 3\n2 1 4\n")),
              ElementsAre(3, 4, 4, 0));
  EXPECT_THAT(by_rows(market("coordinate pattern symmetric", "2 2 1\n1 2\n")), ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(by_rows(market("coordinate real skew-symmetric", "2 2 2\n2 1 4\n1 1 0\n")),
              ElementsAre(0, -4, 4, 0));
  EXPECT_THAT(by_rows<C>(market("coordinate complex hermitian", "2 2 1\n2 1 1 2\n")),
              ElementsAre(C(), C(1, -2), C(1, 2), C()));
  EXPECT_THAT(by_rows<C>(market("coordinate complex symmetric", "2 2 1\n2 1 1 2\n")),
              ElementsAre(C(), C(1, 2), C(1, 2), C()));
  EXPECT_THAT(by_rows(market("array real symmetric", "2 2\n1\n2\n3\n")), ElementsAre(1, 2, 2, 3));
  EXPECT_THAT(by_rows(market("array real skew-symmetric", "3 3\n1\n2\n3\n")),
              ElementsAre(0, -1, -2, 1, 0, -3, 2, 3, 0));
  EXPECT_THAT(by_rows<C>(market("array complex hermitian", "2 2\n1 0\n2 5\n3 0\n")),
              ElementsAre(C(1), C(2, -5), C(2, 5), C(3)));
}

TEST_F(MatrixMarket, AnArrayRunsDownItsColumnsAndKeepsItsZeros) {
  const std::string text = market("array real general", "2 3\n1\n2\n0\n4\n5\n6\n");
  EXPECT_THAT(read_array(file(text)).shape, ElementsAre(2, 3));
  EXPECT_THAT(by_rows(text), ElementsAre(1, 0, 5, 2, 4, 6));
  EXPECT_THAT(values_of<double>(read_sparse(file(text)).values), ElementsAre(1, 0, 5, 2, 4, 6));
}

TEST_F(MatrixMarket, AVectorHasOneAxis) {
  for (const char* text :
       {"array real general\n3\n1.5\n0\n-2\n", "coordinate real general\n3 3\n3 -1\n1 1.5\n3 -1"}) {
    const auto path = file(std::string("%%MatrixMarket vector ") + text);
    EXPECT_THAT(read_array(path).shape, ElementsAre(3));
    EXPECT_THAT(values_of<double>(read_array(path)), ElementsAre(1.5, 0, -2));
    EXPECT_EQ(read_sparse(path).rows, 3);
  }
  EXPECT_THAT(by_rows("%%MatrixMarket vector coordinate pattern general\n3 1\n2\n"), ElementsAre(0, 1, 0));
  EXPECT_THAT(by_rows("%%MatrixMarket vector coordinate real general\n2 1 1\n2 1 7\n"), ElementsAre(0, 7));
  expect_refusal("%%MatrixMarket vector coordinate real general\n3 1\n4 1\n", "index-out-of-range", 3,
                 "index 4");
}

TEST_F(MatrixMarket, ASkewSymmetricArrayMayListItsDiagonal) {
  const auto skew = [](const std::string& values) {
    return market("array real skew-symmetric", "3 3\n" + values);
  };
  EXPECT_THAT(by_rows(skew("0\n1\n2\n0\n3\n0\n")), ElementsAre(0, -1, -2, 1, 0, -3, 2, 3, 0));
  expect_refusal(skew("0\n1\n2\n5\n3\n0\n"), "broken-symmetry", 0, "(2, 2)");
  expect_refusal(skew("0\n1\n2\n0\n"), "truncated-file", 6, "3 entries, or 6 with the diagonal");
}

TEST_F(MatrixMarket, IntegersDoNotPassThroughADouble) {
  const auto read = [&](const std::string& symmetry, const std::string& body, TypeKind kind) {
    return read_array(file(market("coordinate integer " + symmetry, body)), {kind});
  };
  EXPECT_THAT(
      values_of<std::int64_t>(read("skew-symmetric", "2 2 2\n2 1 9007199254740993\n2 1 2\n", TypeKind::i64)),
      ElementsAre(0, -9007199254740995, 9007199254740995, 0));
  expect_finding("value-out-of-range", {"add up"},
                 [&] { read("general", "1 1 2\n1 1 9223372036854775807\n1 1 1\n", TypeKind::i64); });
  expect_finding("value-out-of-range", {"line 3"},
                 [&] { read("skew-symmetric", "2 2 1\n2 1 1\n", TypeKind::u32); });
  expect_finding("value-out-of-range", {"line 3"},
                 [&] { read("general", "1 1 1\n1 1 16777217\n", TypeKind::f32); });
}

TEST_F(MatrixMarket, EmptyMatricesAreRead) {
  EXPECT_THAT(values_of<int>(read_sparse(file(general("2 2 0"))).row_offsets), ElementsAre(0, 0, 0));
  EXPECT_THAT(values_of<int>(read_sparse(file(general("0 0 0\n"))).row_offsets), ElementsAre(0));
  EXPECT_THAT(read_array(file(market("array real general", "0 3\n"))).shape, ElementsAre(0, 3));
}

TEST_F(MatrixMarket, UntidyFilesReadLikeCleanOnes) {
  for (const std::string& text : std::vector<std::string>{
           "\xef\xbb\xbf%%MatrixMarket matrix coordinate real general\r\n1 2 2\r\n1 1 1.5\r\n1 2 -2\r\n",
           "%%MatrixMarket matrix coordinate real general\r1 2 2\r1 1 1.5\r1 2 -2\r",
           "\n% note\n %matrixmarket\tMATRIX  Coordinate DOUBLE General \n1 2 2\n1 1 1.5\n1 2 -2\n",
           general("\n%\n\t1 2  2 \n\n 1\t1\t1.5 \n% x\n1 2 -2\n\n \n"),
           "%%MatrixMarket\u00a0matrix coordinate real general\n1 2 2\n\u00a01\u00a01 1.5\u00a0\n1 2 -2\n",
           general("1 2 2 % size\n1 1 1.5 % first\n1 2 -2%last"),
           general("1 2 2\n+1 01 +.15D+01\n1 2 -20d-1"),
           general("1.0e+00 2.0e+00 2.0e+00\n1.0e+00 1.0e+00 1.5e+00\n1. 2.0 -2.\n"),
           general("1 2 2\n1 1 0.15+001\n1 2 -200.0-002\n"),
       }) {
    EXPECT_THAT(by_rows(text), ElementsAre(1.5, -2)) << text;
  }
}

TEST_F(MatrixMarket, ValuesAtTheEndsOfTheRangeAreExact) {
  using Limits = std::numeric_limits<double>;
  const auto values = by_rows(
      market("array real general", "6 1\n-Infinity\n0.0e-999\n5e-324\n1.7976931348623157e308\nNaN\n-0\n"));
  EXPECT_THAT(values,
              ElementsAre(-Limits::infinity(), 0, Limits::denorm_min(), Limits::max(), testing::IsNan(), 0));
  EXPECT_TRUE(std::signbit(values.back()));
}

TEST(CsrBuilder, AWideMatrixGetsWideColumnIndices) {
  const auto builder = CsrBuilder<double>::create({"wide"}, {.rows = 2, .columns = 4000000000, .entries = 2});
  builder->add(std::vector<Entry<double>>{{1, 3999999999, 1}, {1, 4, 2}});
  const CsrArrays matrix = builder->finish();
  EXPECT_THAT(values_of<int>(matrix.row_offsets), ElementsAre(0, 0, 2));
  EXPECT_THAT(values_of<std::int64_t>(matrix.column_indices), ElementsAre(4, 3999999999));
}

// The values differ so much in size that any other order of summation changes the bits.
TEST_F(MatrixMarket, ALargeShuffledFileSumsItsDuplicatesInFileOrder) {
  constexpr int side = 3000;
  constexpr int count = 170000;
  std::mt19937 random(1);
  std::map<std::pair<int, int>, double> expected;
  std::string body = fmt::format("{0} {0} {1}\n", side, count);
  for (int entry = 0; entry < count; ++entry) {
    // Short rows near the diagonal, and long ones that mirror the first columns.
    const auto row = static_cast<int>(random() % side);
    const auto step = static_cast<int>(random() % 8);
    const int column = entry % 4 == 0 ? std::min(step, row) : std::max(0, row - step);
    const double value =
        std::ldexp(static_cast<double>(random()) - 2e9, static_cast<int>(random() % 60) - 60);
    body += fmt::format("{} {} {}\n", row + 1, column + 1, value);
    expected[{row, column}] += value;
    if (row != column) expected[{column, row}] += value;
  }
  ASSERT_GT(body.size(), LineReader::block_bytes);

  const CsrArrays matrix = read_sparse(file(market("coordinate real symmetric", body)));
  const auto offsets = values_of<int>(matrix.row_offsets);
  ASSERT_EQ(offsets.back(), expected.size());
  ASSERT_EQ(matrix.values.element_count(), expected.size());
  int position = 0;
  for (const auto& [index, value] : expected) {
    ASSERT_TRUE(offsets[index.first] <= position && position < offsets[index.first + 1]);
    ASSERT_EQ(static_cast<const int*>(matrix.column_indices.data)[position], index.second);
    ASSERT_EQ(static_cast<const double*>(matrix.values.data)[position++], value);
  }
}

TEST_F(MatrixMarket, LineNumbersAreExactFarIntoAFile) {
  constexpr int count = 400000;
  std::string entries;
  for (int entry = 0; entry < count; ++entry) entries += "1 1 1.00\r\n\r\n";
  const std::string start = general("2 2 400001        \n") + entries;
  ASSERT_EQ(start.substr(LineReader::block_bytes - 1, 2), "\r\n") << "the padding should split a line end";
  expect_refusal(start + "1 3 1\n" + entries + "x\n", "index-out-of-range", 2 * count + 3, "column index 3");
  expect_refusal(start + "1 1 1\n%\n1 1 1\nx\n", "too-many-entries", 2 * count + 5, "entry 400002");
}

TEST_F(MatrixMarket, APipeIsReadLikeAFile) {
  const auto pipe = folder() / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  for (const std::string& contents :
       {general("1 1 1\n1 1 2.5\n"), npy_of("'<f8'", "(1, 1)", bytes_of<double>({2.5}))}) {
    const std::jthread writer([&] {
      std::ofstream stream(pipe);
      for (const char byte : contents) stream << byte << std::flush;
    });
    EXPECT_THAT(values_of<double>(read_sparse(pipe).values), ElementsAre(2.5));
  }
}

TEST_F(MatrixMarket, BadEntriesAreNamedWithTheirLine) {
  const auto with = [](const std::string& line) { return general("2 3 2\n1 1 1\n" + line + "\n"); };
  expect_refusal(with("3 1 1"), "index-out-of-range", 4,
                 "row index 3 is out of range: the matrix has 2 rows");
  expect_refusal(with("1 0 1"), "index-out-of-range", 4, "add 1 to every index");
  expect_refusal(with("-1 1 1"), "index-out-of-range", 4, "row index -1");
  expect_refusal(with("18446744073709551617 1 1"), "index-out-of-range", 4, "18446744073709551617");
  expect_refusal(with("1 1.5 1"), "bad-entry", 4, "not a whole number");
  expect_refusal(with("1 1"), "bad-entry", 4, "has 2 fields, but the banner calls for 3");
  expect_refusal(with("1 1-2"), "bad-entry", 4, "has 2 fields");
  expect_refusal(with("1 1 1 1"), "bad-entry", 4, "has 4 fields");
  expect_refusal(with("1;1;1"), "bad-entry", 4, "semicolons");
  expect_refusal(with("1 1 1,5"), "bad-entry", 4, "decimal comma");
  expect_refusal(with("1 1 0.01e-999"), "value-out-of-range", 4, "would become zero");
  expect_refusal(market("coordinate integer general", "1 1 1\n1 1 9007199254740993\n"), "value-out-of-range",
                 3, "9007199254740993");
  expect_refusal(with("1 1 -1e999"), "value-out-of-range", 4, "-1e999");
  for (const std::string value :
       {"--1", "+-1", "-+1", "-", "1e", "1.5x", "0x10", "1-100", "1.2.3", "1D", "NA"}) {
    expect_refusal(with("1 1 " + value), "bad-entry", 4, "\"" + value + "\" is not a number");
  }
  expect_refusal(market("coordinate integer general", "1 1 1\n1 1 1.5\n"), "bad-entry", 3,
                 "declares integers");
  expect_refusal(market("coordinate pattern general", "1 1 1\n1 0"), "index-out-of-range", 3, "index 0");
  expect_refusal(with(std::string(LineReader::block_bytes, '1')), "line-too-long", 4, "4 MiB");
}

TEST_F(MatrixMarket, ATruncatedFileOrALyingSizeLineIsRefused) {
  expect_refusal("", "truncated-file", 0, "empty");
  expect_refusal(general("% only\n"), "truncated-file", 2, "before its size line");
  expect_refusal(general("2 2 3\n1 1 1\n"), "truncated-file", 3,
                 "after 1 entry, but the size line (line 2) calls for 3");
  for (const std::string cut : {"2", "2 ", "2 2", "2 2 -", "2 2 1.5e", "2 2 1.5e-"}) {
    expect_refusal(general("2 2 2\n1 1 1\n" + cut), "truncated-file", 4, "middle of entry 2 of 2");
  }
  expect_refusal(general("2 2 1\n1 1 1\n2 2 2"), "too-many-entries", 4, "calls for 1 entry");
  expect_refusal(market("array real symmetric", "2 2\n1\n2\n2\n3\n"), "too-many-entries", 6, "calls for 3");
  expect_refusal(market("array real general", "2 2\n1\n"), "truncated-file", 3, "calls for 4");
}

TEST_F(MatrixMarket, ALastNumberThatHasLostDigitsIsRefusedWhereTheOthersShowIt) {
  for (const std::string value : {"-2.50000000e-03", "12.500000"}) {
    const std::string start = general(fmt::format("1 3 3\n1 1 {0}\n1 2 {0}\n1 3 ", value));
    for (std::size_t length = 1; length < value.size(); ++length)
      expect_refusal(start + value.substr(0, length), "truncated-file", 5, "truncated");
    EXPECT_EQ(by_rows(start + value).back(), std::stod(value));
    EXPECT_EQ(by_rows(start + "7\n").back(), 7);
  }
  EXPECT_THAT(by_rows(market("array real general", "3 1\n0.333333\n0.666667\n1")),
              ElementsAre(0.333333, 0.666667, 1));
  EXPECT_THAT(by_rows(market("array real general", "3 1\n1.0\n2.0\n3")), ElementsAre(1, 2, 3));
}

TEST_F(MatrixMarket, AnAbsurdSizeIsRefusedAtTheSizeLine) {
  for (const std::string size : {"2000000000 2000000000 1", "3 3 1000000000000000000", "3 4000000000 1",
                                 "99999999999999999999999 1 1"}) {
    expect_refusal(general(size + "\n1 1 1\n"), "size-too-large", 2, "too large");
  }
  expect_refusal(market("array real symmetric", "4294967296 4294967296\n1\n"), "size-too-large", 2,
                 "too large");
  expect_finding("size-too-large", {"dense"}, [&] { read_array(file(general("10000000 10000000 0\n"))); });
}

TEST_F(MatrixMarket, ABadHeaderIsExplained) {
  expect_refusal(general("2 2\n"), "bad-size-line", 2, "has 2 fields, not 3");
  expect_refusal(general("2 -2 0\n"), "bad-size-line", 2, "\"-2\"");
  expect_refusal(market("coordinate real", "1 1 0\n"), "bad-banner", 1, "4 words");
  expect_refusal(market("coordinate rational general", "1 1 0\n"), "bad-banner", 1, "\"rational\"");
  expect_refusal(market("array pattern general", "1 1\n"), "bad-banner", 1, "pattern");
  expect_refusal("1 1 1\n1 1 1\n", "unsupported-format", 1, "no %%MatrixMarket banner");
  expect_refusal(std::string("%\0%\0M\0", 6), "unsupported-format", 0, "UTF-16");
}

TEST_F(MatrixMarket, ASymmetryThatTheEntriesContradictIsRefused) {
  expect_refusal(market("coordinate real symmetric", "2 3 0\n"), "broken-symmetry", 2, "2 x 3 is not square");
  expect_refusal(market("coordinate real skew-symmetric", "2 2 1\n2 2 1\n"), "broken-symmetry", 3, "(2, 2)");
  expect_refusal(market("coordinate real symmetric", "2 2 2\n2 1 5\n1 2 5\n"), "broken-symmetry", 0,
                 "both (1, 2) and (2, 1)");
}

}  // namespace
}  // namespace clfit::io
