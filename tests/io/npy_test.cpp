#include <complex>
#include <cstring>

#include "base/element_type.hpp"
#include "files.hpp"
#include "io/file/input.hpp"
#include "io/file/output/output_file.hpp"
#include "io/npy/npy.hpp"
#include "support/findings.hpp"

namespace clfit::io {
namespace {

using namespace std::string_literals;
using test::expect_finding;
using testing::ElementsAre;
using testing::HasSubstr;
using Npy = FileTest;

TEST_F(Npy, EveryVersionIsMappedWithoutACopy) {
  for (const char version : {'\1', '\2', '\3'}) {
    const auto path = file(npy_of("'|u1'", "(2,)", "ab", version));
    const ConstArrayView array = read_array(path);
    std::fstream(path, std::ios::in | std::ios::out).seekp(-1, std::ios::end) << 'z';
    EXPECT_THAT(values_of<char>(array), ElementsAre('a', 'z'));
  }
}

TEST_F(Npy, TheOtherByteOrderIsSwappedPartByPart) {
  EXPECT_THAT(values_of<std::int16_t>(read_array(file(npy_of("'>i2'", "(2,)", "\1\2\xff\xfe")))),
              ElementsAre(258, -2));
  EXPECT_THAT(
      values_of<std::complex<float>>(read_array(file(npy_of("'>c8'", "()", "\x3f\x80\0\0\xc0\0\0\0"s)))),
      ElementsAre(std::complex<float>(1, -2)));
}

TEST_F(Npy, MisalignedDataIsCopied) {
  const ConstArrayView array = read_array(file(npy_of("'<f8'", "(1,)", bytes_of<double>({2.5}), 1, 3)));
  ASSERT_EQ(reinterpret_cast<std::uintptr_t>(array.data) % sizeof(double), 0);
  EXPECT_THAT(values_of<double>(array), ElementsAre(2.5));
}

TEST_F(Npy, HeadersOfOtherWritersAreRead) {
  const ConstArrayView array =
      read_array(file(npy_with_header("{\"shape\":(2L,1L),u'fortran_order':True,'descr':'b1'}\n", "\1\1")));
  EXPECT_THAT(array.shape, ElementsAre(2, 1));
  EXPECT_EQ(array.layout, Layout::column_major);
  EXPECT_EQ(array.type.kind, TypeKind::boolean);
  EXPECT_THAT(read_array(file(npy_of("'<f4'", "(0, 3)", ""))).shape, ElementsAre(0, 3));
  for (const char* descr : {"'float32'", "'<f'", "'<i4', 'descr': '=f4'"})
    EXPECT_EQ(read_array(file(npy_of(descr, "()", "abcd"))).type.kind, TypeKind::f32) << descr;
  EXPECT_THAT(values_of<std::uint16_t>(read_array(file(npy_of("'>H'", "()", "\1\2")))), ElementsAre(258));
}

TEST_F(Npy, AStructKeepsItsOffsetsAndIsSwappedFieldByField) {
  const std::string descr =
      "[(('title', '\xe9\\u03c0'), '|u1'), ('', '|V1'), ('in', [('x', '>u2'), ('y', '<u2')], (2,)), ('', "
      "'|V2')]";
  const ConstArrayView array = read_array(file(npy_of(descr, "(1,)", "a_bcdefghi__")));
  EXPECT_EQ(array.type.size_bytes, 12);
  ASSERT_EQ(array.type.fields.size(), 2);
  EXPECT_EQ(array.type.fields[0].name, "\xc3\xa9\xcf\x80");
  const Field& inner = array.type.fields[1];
  EXPECT_EQ(inner.offset_bytes, 2);
  EXPECT_THAT(inner.shape, ElementsAre(2));
  EXPECT_EQ(inner.type.fields.at(1).offset_bytes, 2);
  EXPECT_EQ(std::string(static_cast<const char*>(array.data), 12), "a_cbdegfhi__");
}

TEST_F(Npy, AMatrixLosesItsZerosAndKeepsItsType) {
  const CsrArrays matrix = read_sparse(file(npy_with_header(
      "{'descr': '<f4', 'fortran_order': True, 'shape': (2, 3)}", bytes_of<float>({0, 1, 2, 0, 3, 0}))));
  EXPECT_THAT(values_of<int>(matrix.row_offsets), ElementsAre(0, 2, 3));
  EXPECT_THAT(values_of<int>(matrix.column_indices), ElementsAre(1, 2, 0));
  EXPECT_THAT(values_of<float>(matrix.values), ElementsAre(2, 3, 1));
  expect_finding("not-a-matrix", {"(2,)"}, [&] { read_sparse(file(npy_of("'|u1'", "(2,)", "ab"))); });
  expect_finding("wrong-element-type", {"struct"},
                 [&] { read_sparse(file(npy_of("[('a', '|u1')]", "(1, 1)", "a"))); });
}

TEST_F(Npy, AFileCutAnywhereIsCalledTruncated) {
  const std::string whole = npy_of("'<f8'", "(2,)", bytes_of<double>({1, 2}));
  for (std::size_t size = 0; size < whole.size(); ++size) {
    expect_finding("truncated-file", {"cut.npy"},
                   [&] { read_array(file(whole.substr(0, size), "cut.npy")); });
  }
}

TEST_F(Npy, BadFilesAreRefusedByCause) {
  const auto expect_refusal = [&](const std::string& contents, const std::string& id,
                                  const std::string& cause) {
    expect_finding(id, {"bad.npy: ", cause}, [&] { read_array(file(contents, "bad.npy")); });
  };
  expect_refusal(npy_of("'|O'", "(1,)", "x"), "unsupported-type", "Python objects");
  expect_refusal(npy_of("[('label', '<U3')]", "(0,)", ""), "unsupported-type", "\"label\" holds strings");
  expect_refusal(npy_of("'<M8[s]'", "(0,)", ""), "unsupported-type", "dates");
  expect_refusal(npy_of("[]", "(9,)", ""), "unsupported-type", "size of zero");
  expect_refusal(npy_of(std::string(9000, '['), "()", ""), "unsupported-type", "64 deep");
  expect_refusal(npy_of("'|u1'", "(1,)", "x", 4), "unsupported-format", "version 4.0");
  expect_refusal(npy_of("'|u1'", "(1,)", "xy"), "damaged-file",
                 "takes 1 byte, but the header is followed by more");
  expect_refusal(npy_of("'|u1'", "(-1,)", ""), "damaged-file", "-1");
  expect_refusal(npy_of("[('a', '|u1'), ('a', '|u1')]", "(0,)", ""), "damaged-file", "twice");
  expect_refusal(npy_with_header("{'descr': '|u1', 'fortran_order': False}", ""), "damaged-file", "'shape'");
  expect_refusal(npy_of("'<f8'", "(4294967296, 4294967296)", ""), "size-too-large", "4294967296");
  expect_refusal(npy_of("'<f8'", "(0, 4294967296, 4294967296)", ""), "size-too-large", "4294967296");
  expect_refusal("\x93NUMPY\2\0\xff\xff\xff\xff"s, "size-too-large", "1 MiB");
}

/// The elements of a new file, behind their header.
std::span<std::byte> map_elements(OutputFile& output, const std::filesystem::path& path,
                                  const NpyLayout& layout) {
  const AddressRange range(path, layout.header.size() + layout.data_bytes);
  output.map(range);
  const std::span<std::byte> bytes = range.bytes();
  std::memcpy(bytes.data(), layout.header.data(), layout.header.size());
  return bytes.subspan(layout.header.size());
}

void save_zeros(const std::filesystem::path& path, const ElementType& type,
                const std::vector<std::size_t>& shape) {
  OutputFile output(path);
  map_elements(output, path, npy_layout(path, type, shape));
  output.commit();
}

TEST_F(Npy, AnOutputStartsAsAlignedZerosAndMayReplaceItsInput) {
  const auto path = file(npy_of("'|u1'", "(2,)", "ab"));
  const ConstArrayView input = read_array(path);
  OutputFile output(path);
  const std::span<std::byte> data =
      map_elements(output, path, npy_layout(path, numeric_type(TypeKind::u8), {2, 2}, true));
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(data.data()) % 128, 0);
  ASSERT_EQ(data.size(), 4);
  std::memcpy(data.data() + 1, input.data, 2);
  output.commit();
  EXPECT_THAT(values_of<char>(input), ElementsAre('a', 'b'));
  EXPECT_THAT(read_file(path), HasSubstr("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 2), }"));
  EXPECT_THAT(values_of<char>(read_array(path)), ElementsAre(0, 'a', 'b', 0));
}

TEST_F(Npy, AnOutputOfStructsDescribesItsPaddingAndVectors) {
  const ElementType type{.kind = TypeKind::record,
                         .size_bytes = 64,
                         .fields = {{"it's", 0, numeric_type(TypeKind::u8)},
                                    {"\xcf\x80", 16, numeric_type(TypeKind::f32, 3), {2}}}};
  const auto path = folder() / "out.npy";
  save_zeros(path, type, {});
  EXPECT_THAT(read_file(path), HasSubstr("NUMPY\3"));
  EXPECT_THAT(read_file(path),
              HasSubstr("[('it\\x27s', '|u1'), ('', '|V15'), ('\xcf\x80', '<f4', (2, 4)), ('', '|V16'), ]"));
  EXPECT_EQ(read_array(path).type.fields.at(0).name, "it's");

  save_zeros(path, numeric_type(TypeKind::f32, 3), {5});
  EXPECT_THAT(read_array(path).shape, ElementsAre(5, 4));
}

TEST_F(Npy, AnOutputThatCannotFitIsRefusedAtOnce) {
  const auto create = [&](std::size_t side) {
    save_zeros(folder() / "out.npy", numeric_type(TypeKind::f64), {side, side});
  };
  expect_finding("disk-full", {"out.npy", "2 EiB"}, [&] { create(std::size_t{1} << 29U); });
  expect_finding("size-too-large", {"out.npy"}, [&] { create(std::size_t{1} << 32U); });
  EXPECT_TRUE(std::filesystem::is_empty(folder()));
}

}  // namespace
}  // namespace clfit::io
