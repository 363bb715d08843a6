#define ZLIB_CONST
#include <zlib.h>

#include <map>

#include "files.hpp"
#include "io/text/line_reader.hpp"
#include "support/findings.hpp"

namespace clfit::io {
namespace {

using test::expect_finding;
using testing::ElementsAre;
using Members = std::map<std::string, std::string>;
using Gzip = FileTest;
using Npz = FileTest;

std::string deflated(const std::string& bytes, int window_bits, int level = Z_DEFAULT_COMPRESSION) {
  std::string packed(2 * bytes.size() + 100, '\0');
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(bytes.data()),
                  .avail_in = static_cast<uInt>(bytes.size()),
                  .next_out = reinterpret_cast<Bytef*>(packed.data()),
                  .avail_out = static_cast<uInt>(packed.size())};
  deflateInit2(&stream, level, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY);
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string gzipped(const std::string& bytes, int level = Z_DEFAULT_COMPRESSION) {
  return deflated(bytes, MAX_WBITS + 16, level);
}

std::string zipped(const Members& members, bool compressed = false, bool zip64 = false) {
  const auto number = little_endian_bytes;
  const auto narrow = [&](std::uint64_t value) { return number(zip64 ? 0xffffffff : value, 4); };
  std::string body;
  std::string table;
  for (const auto& [name, bytes] : members) {
    const std::string stored = compressed ? deflated(bytes, -MAX_WBITS) : bytes;
    const std::string extra = !zip64 ? ""
                                     : number(1, 2) + number(24, 2) + number(bytes.size(), 8) +
                                           number(stored.size(), 8) + number(body.size(), 8);
    const std::string shared =
        number(45, 4) + number(compressed ? 8 : 0, 6) +
        number(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()), 4) +
        narrow(stored.size()) + narrow(bytes.size()) + number(name.size(), 2) + number(extra.size(), 2);
    table += fmt::format("PK\1\2{}{}{}{}{}{}", number(45, 2), shared, std::string(10, '\0'),
                         narrow(body.size()), name, extra);
    body += fmt::format("PK\3\4{}{}{}{}", shared, name, extra, stored);
  }
  const std::size_t count = members.size();
  const std::string end64 = "PK\6\6" + number(44, 8) + std::string(12, '\0') + number(count, 8) +
                            number(count, 8) + number(table.size(), 8) + number(body.size(), 8) + "PK\6\7" +
                            number(0, 4) + number(body.size() + table.size(), 8) + number(1, 4);
  return body + table + (zip64 ? end64 : "") + "PK\5\6" + number(0, 4) + narrow(count << 16U | count) +
         narrow(table.size()) + narrow(body.size()) + number(0, 2);
}

std::string indices(const std::vector<int>& values) {
  return npy_of("'<i4'", fmt::format("({},)", values.size()), bytes_of(values));
}

/// [[0, 1, 2], [3, 0, 0]] as CSR, with some members changed.
Members scipy_matrix(Members changes = {}, const std::string& format = "csr") {
  changes.insert({{"format.npy", npy_of("'|S3'", "()", format)},
                  {"shape.npy", npy_of("'<i8'", "(2,)", bytes_of<std::int64_t>({2, 3}))},
                  {"indptr.npy", indices({0, 2, 3})},
                  {"indices.npy", indices({1, 2, 0})},
                  {"data.npy", npy_of("'<f4'", "(3,)", bytes_of<float>({1, 2, 3}))}});
  return changes;
}

const char* const small_market = "%%MatrixMarket matrix coordinate real general\n1 2 2\n1 1 1.5\n1 2 2.5\n";

TEST_F(Gzip, SeveralMembersAndPaddingReadAsOneFile) {
  const std::string text = small_market;
  const std::string packed =
      gzipped(text.substr(0, 55)) + gzipped(text.substr(55)) + gzipped("") + std::string(9, '\0');
  EXPECT_THAT(values_of<double>(read_sparse(file(packed)).values), ElementsAre(1.5, 2.5));
  EXPECT_THAT(values_of<int>(read_array(file(gzipped(indices({4, 5}))))), ElementsAre(4, 5));
}

TEST_F(Gzip, AFileCutAnywhereIsCalledTruncated) {
  const std::string packed = gzipped(small_market);
  for (std::size_t size = 2; size < packed.size(); ++size) {
    expect_finding("truncated-file", {"a.gz"}, [&] { read_sparse(file(packed.substr(0, size), "a.gz")); });
  }
}

TEST_F(Gzip, DamageIsBlamedOnTheChecksumWhetherOrNotTheTextStillParses) {
  for (const char digit : {'7', 'x'}) {
    std::string packed =
        gzipped(small_market + std::string(3 * LineReader::block_bytes, '\n'), Z_NO_COMPRESSION);
    packed[packed.find("2.5")] = digit;
    expect_finding("damaged-file", {"a.gz", "checksum"}, [&] { read_sparse(file(packed, "a.gz")); });
  }
}

TEST_F(Npz, EveryLayoutAndKindOfArchiveGivesTheSameMatrix) {
  const Members csc = scipy_matrix({{"indptr.npy", indices({0, 1, 2, 3})},
                                    {"indices.npy", indices({1, 0, 0})},
                                    {"data.npy", npy_of("'<f4'", "(3,)", bytes_of<float>({3, 1, 2}))}},
                                   "csc");
  const Members coo = scipy_matrix({{"row.npy", indices({0, 1, 0, 1})},
                                    {"col.npy", indices({2, 0, 1, 0})},
                                    {"data.npy", npy_of("'<f4'", "(4,)", bytes_of<float>({2, 4, 1, -1}))}},
                                   "coo");
  const Members dense{{"arr_0.npy", npy_of("'<f4'", "(2, 3)", bytes_of<float>({0, 1, 2, 3, 0, 0}))}};
  const Members coords =
      scipy_matrix({{"coords.npy", npy_of("'<i4'", "(2, 3)", bytes_of<int>({0, 0, 1, 1, 2, 0}))}}, "coo");
  const Members dia =
      scipy_matrix({{"offsets.npy", indices({2, -1, 1})},
                    {"data.npy", npy_of("'<f4'", "(3, 3)", bytes_of<float>({9, 9, 2, 3, 9, 9, 9, 1, 0}))}},
                   "dia");
  const Members bsr =
      scipy_matrix({{"data.npy", npy_of("'<f4'", "(3, 1, 1)", bytes_of<float>({1, 2, 3}))}}, "bsr");
  Members unnamed = csc;
  unnamed.erase("format.npy");
  for (const Members& members : {scipy_matrix(), csc, coo, coords, dia, bsr, unnamed, dense}) {
    EXPECT_THAT(values_of<float>(in_row_major(read_array(file(zipped(members))))),
                ElementsAre(0, 1, 2, 3, 0, 0));
    for (int kind = 0; kind < 4; ++kind) {
      const CsrArrays matrix = read_sparse(file(zipped(members, kind % 2 == 1, kind >= 2)));
      EXPECT_EQ(matrix.columns, 3);
      EXPECT_THAT(values_of<int>(matrix.row_offsets), ElementsAre(0, 2, 3));
      EXPECT_THAT(values_of<int>(matrix.column_indices), ElementsAre(1, 2, 0));
      EXPECT_THAT(values_of<float>(matrix.values), ElementsAre(1, 2, 3));
    }
  }
}

TEST_F(Npz, ASparseVectorHasOneAxisAndItsDuplicatesAreSummed) {
  const Members csr = scipy_matrix(
      {{"shape.npy", indices({3})}, {"indptr.npy", indices({0, 3})}, {"indices.npy", indices({2, 0, 2})}});
  const Members coo = scipy_matrix(
      {{"shape.npy", indices({3})}, {"coords.npy", npy_of("'<i4'", "(1, 3)", bytes_of<int>({2, 0, 2}))}},
      "coo");
  for (const Members& members : {csr, coo}) {
    const ConstArrayView vector = read_array(file(zipped(members)));
    EXPECT_THAT(vector.shape, ElementsAre(3));
    EXPECT_THAT(values_of<float>(vector), ElementsAre(2, 0, 4));
  }
}

TEST_F(Npz, AnInconsistentMatrixIsRefused) {
  const auto expect_refusal = [&](const Members& members, const std::string& id, const std::string& cause) {
    expect_finding(id, {"a.npz", cause}, [&] { read_sparse(file(zipped(members), "a.npz")); });
  };
  expect_refusal(scipy_matrix({{"indptr.npy", indices({0, 4, 3})}}), "inconsistent-matrix",
                 "fall from 4 to 3");
  expect_refusal(scipy_matrix({{"indptr.npy", indices({1, 2, 3})}}), "inconsistent-matrix", "from 1 to 3");
  expect_refusal(scipy_matrix({{"indptr.npy", indices({0, 2, 4})}}), "inconsistent-matrix", "from 0 to 4");
  expect_refusal(scipy_matrix({{"indptr.npy", indices({0, 3})}}), "inconsistent-matrix", "needs 3");
  expect_refusal(scipy_matrix({{"indices.npy", indices({1, 2})}}), "inconsistent-matrix", "length is 2");
  expect_refusal(scipy_matrix({{"indices.npy", indices({1, 3, 0})}}), "index-out-of-range",
                 "column index 3 at position 1");
  expect_refusal(scipy_matrix({{"indices.npy", indices({1, 2, -1})}}), "index-out-of-range", "index -1");
  expect_refusal(scipy_matrix({{"shape.npy", indices({2000000000, 3})}}, "csc"), "size-too-large",
                 "2000000000");
  expect_refusal(scipy_matrix({{"shape.npy", indices({1, 2, 3})}}), "not-a-matrix", "shape");
  expect_refusal(scipy_matrix({}, "coo"), "inconsistent-matrix", "no row.npy");
  expect_refusal(scipy_matrix({}, "lil"), "unsupported-format", "\"lil\"");
  const std::string block = npy_of("'|u1'", "(1, 2, 2)", "abcd");
  expect_refusal(scipy_matrix({{"data.npy", block}}, "bsr"), "inconsistent-matrix", "do not tile");
  Members square = scipy_matrix({{"shape.npy", indices({2, 2})}});
  square.erase("format.npy");
  expect_refusal(square, "unsupported-format", "CSR or CSC");
  expect_refusal({{"a.npy", ""}, {"b.npy", ""}}, "unsupported-format", "\"a.npy\", \"b.npy\"");
}

TEST_F(Npz, NoCutOrChangedByteGivesAWrongMatrix) {
  for (const bool compressed : {false, true}) {
    const std::string whole = zipped(scipy_matrix(), compressed, compressed);
    for (std::size_t position = 4; position < whole.size(); ++position) {
      expect_finding("truncated-file", {"a.npz"},
                     [&] { read_sparse(file(whole.substr(0, position), "a.npz")); });
      std::string changed = whole;
      changed[position] ^= 0x41;
      try {
        EXPECT_THAT(values_of<float>(read_sparse(file(changed, "a.npz")).values), ElementsAre(1, 2, 3));
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("a.npz"));
      }
    }
  }
}

}  // namespace
}  // namespace clfit::io
