// Matrix Market, tables, .npy, .npz and PNM.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "base/text_encoding.hpp"
#include "clfit/error.hpp"
#include "clfit/files.hpp"
#include "io/archive/inflate.hpp"
#include "io/csr/matrix.hpp"
#include "io/formats.hpp"
#include "io/image/image.hpp"
#include "io/npy/header.hpp"
#include "io/npy/npy.hpp"
#include "target.hpp"

namespace clfit::fuzz {
namespace {

using namespace std::string_literals;

std::string_view contents_of(const ConstArrayView& array) {
  return {static_cast<const char*>(array.data), array.size_bytes()};
}

template <class Element>
std::span<const Element> elements_of(const ConstArrayView& array) {
  return {static_cast<const Element*>(array.data), array.element_count()};
}

void check_matrix(const CsrArrays& matrix) {
  const auto entries = static_cast<std::int64_t>(matrix.values.element_count());
  require(matrix.row_offsets.element_count() == matrix.rows + 1 &&
              matrix.column_indices.element_count() == matrix.values.element_count(),
          "the arrays have the matrix's sizes");
  require(
      io::index_at(matrix.row_offsets, 0) == 0 && io::index_at(matrix.row_offsets, matrix.rows) == entries,
      "the offsets span the entries");
  for (std::size_t row = 0; row < std::min<std::size_t>(matrix.rows, 1000); ++row)
    require(io::index_at(matrix.row_offsets, row) <= io::index_at(matrix.row_offsets, row + 1),
            "offsets rise");
  for (std::int64_t entry = 0; entry < entries; ++entry) {
    require(static_cast<std::uint64_t>(io::index_at(matrix.column_indices, entry)) < matrix.columns,
            "each column is in the matrix");
  }
}

void read_market(std::string_view bytes) {
  const std::filesystem::path path = as_file(bytes);
  const CsrArrays matrix = read_sparse(path);
  check_matrix(matrix);
  if (!bytes.starts_with("%%MatrixMarket") || matrix.rows > 100 || matrix.columns > 100) return;
  const ConstArrayView dense = without_refusal([&] { return in_row_major(read_array(path)); });
  require(contents_of(dense) == contents_of(io::dense_from_sparse({"a.mtx"}, matrix)),
          "it reads the same as a dense array");
}

Inputs market_seeds() {
  const std::string start = "%%MatrixMarket matrix ";
  return {start + "coordinate real general\n% note\n3 4 4\n3 2 7\n1 4 -1.5e3\n1 1 .5D-01\n3 2 inf\n",
          start + "coordinate integer skew-symmetric\r\n3 3 2\r\n2 1 4\r\n3\t1\t-5 % last\r\n",
          start + "coordinate complex hermitian\n2 2 2\n1 1 1 0\n2 1 1.5-100 nan\n",
          "\xef\xbb\xbf" + start + "coordinate pattern symmetric\r3 3 2\r1.0e0 1\r3\xc2\xa0 2\r",
          "%%MatrixMarket vector coordinate real general\n4 2\n1 1.5\n4 -2\n",
          start + "array real skew-symmetric\n2 2\n0\n1\n0\n",
          start + "array real general\n2 2\n1\n2\n3\n4\n",
          start + "array complex skew-symmetric\n3 3\n1 2\n3 4\n5 6\n"};
}

void read_table(std::string_view bytes) {
  const io::Bytes text = on_heap(without_byte_order_mark(bytes));
  const ConstArrayView floats = io::parse_table("a.csv", text.view, {.may_be_vector = true});
  require(floats.shape.size() == 2 && floats.element_count() > 0 && floats.element_count() <= bytes.size(),
          "the values are in the file");
  try {
    const ConstArrayView wholes = io::parse_table("a.csv", text.view, {TypeKind::i32});
    require(wholes.shape == floats.shape &&
                std::ranges::equal(elements_of<std::int64_t>(wholes), elements_of<double>(floats)),
            "whole numbers are the same when read as floats");
  } catch (const Error&) {
    // Most tables are not of whole numbers.
  }
}

Inputs table_seeds() {
  return {"# note\n1.5 -2e3\n.5D-01 inf\n", "\xef\xbb\xbf,0,1\r\n0,1.0,20e-1\r\n1,3,TRUE\r\n",
          "\"\";\"a;b\"\n\"1\";1,5\n;\n", "sep=|\n(1+2j)|3 - 4im\n", "V1\tV2\n1\t7\t8\n2\t9\t10"};
}

void read_npy(std::string_view bytes) {
  const io::Place place{"a.npy"};
  const ConstArrayView array = io::parse_npy(place, on_heap(bytes));
  const ConstArrayView again = without_refusal([&] {
    const std::string header =
        io::format_npy_header(place, array.type, array.shape, array.layout == Layout::column_major);
    return io::parse_npy(place, on_heap(header + std::string(contents_of(array))));
  });
  require(again.shape == array.shape && contents_of(again) == contents_of(array),
          "it is the same once saved");
  const ConstArrayView ordered = in_row_major(array);
  if (array.type.kind == TypeKind::record || array.type.kind == TypeKind::opaque) return;
  if (array.shape.size() == 2) check_matrix(io::sparse_from_dense(place, array, io::Zeros::drop));
  require(converted(ordered, TypeKind::c64, place.name, Rounding::requested).shape == array.shape,
          "a conversion keeps the shape");
}

std::string npy_file(const std::string& descr, const std::string& shape, const std::string& data,
                     const char* order = "False", char version = 1) {
  const std::string header =
      fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", descr, order, shape);
  return std::string(io::npy_magic) + version + '\0' + number_bytes(header.size(), version == 1 ? 2 : 4) +
         header + data;
}

Inputs npy_seeds() {
  return {
      npy_file("'<f4'", "(2, 3)", std::string(24, '\1')),
      npy_file("'>i2'", "(2L, 1L, 3L)", "abcdefghijkl", "True", 2), npy_file("'|b1'", "()", "\1"),
      npy_file("'>c16'", "(0, 3)", ""),
      npy_file("[(('t', u'\\xe9'), '>f2', (2,)), ('', '|V4'), (\"b\", [('c', '|S3'), ('d', ('<u8', 1))])]",
               "(1,)", std::string(19, 'x'), "False", 3)};
}

void read_npz(std::string_view bytes) {
  const io::Bytes file = bytes.starts_with(member_mark) ? on_heap(zipped(bytes)) : on_heap(bytes);
  const io::ZipArchive archive({"a.npz"}, file);
  if (io::holds_sparse_matrix(archive)) return check_matrix(io::read_sparse_npz(archive));
  for (const std::string& name : archive.names())
    io::parse_npy(archive.place_of(name), archive.extract(name));
}

Inputs npz_seeds() {
  const auto member = [](const char* name, const char* descr, const char* shape, const std::string& data) {
    return fmt::format("{0}{1}.npy{0}{2}", member_mark, name, npy_file(descr, shape, data));
  };
  const auto matrix = [&](const char* format) {
    return member("format", "'|S3'", "()", format) +
           member("shape", "'<i8'", "(2,)", number_bytes(2, 8) + number_bytes(2, 8)) +
           member("data", "'<i2'", "(3,)", "a\0b\0c\0"s);
  };
  const std::string compressed =
      member("indices", "'|i1'", "(3,)", "\1\0\1"s) + member("indptr", "'|u1'", "(3,)", "\0\2\3"s);
  const std::string dense = member("arr_0", "'<f2'", "(1, 2)", "abcd");
  return {matrix("csr") + compressed,
          matrix("csc") + compressed,
          matrix("coo") + member("row", "'|i1'", "(3,)", "\1\0\1"s) +
              member("col", "'>u2'", "(3,)", "\0\1\0\0\0\1"s),
          matrix("coo") + member("coords", "'|i1'", "(2, 3)", "\1\0\1\0\0\1"s),
          matrix("dia") + member("data", "'|i1'", "(2, 2)", "abcd") +
              member("offsets", "'|i1'", "(2,)", "\1\xff"),
          matrix("bsr") + compressed + member("data", "'|i1'", "(3, 1, 1)", "abc"),
          dense,
          zipped(dense, true),
          zipped(dense, false, true),
          zipped(matrix("csr") + compressed)};
}

void read_pnm(std::string_view bytes) {
  // Other libraries parse the other image formats.
  if (!bytes.starts_with('P') && !bytes.starts_with('\xef')) return;
  const std::unique_ptr<io::ImageReader> reader = io::open_image(as_file(bytes));
  for (std::size_t page = 0; page < reader->pages().size(); ++page) {
    const io::PageInfo& info = reader->pages()[page];
    require(info.size_bytes() <= 2 * bytes.size(), "the image is in the file");
    reader->use_full_range(page);
    std::vector<std::byte> whole(info.size_bytes());
    reader->read(page, {0, info.rows}, whole.data());
    std::vector<std::byte> last(info.row_bytes());
    without_refusal([&] { reader->read(page, {info.rows - 1, info.rows}, last.data()); });
    require(std::equal(last.rbegin(), last.rend(), whole.rbegin()), "a row is the same when read again");
  }
}

Inputs pnm_seeds() {
  return {"P2\n# note\n2 2\n15\n0 5\n10 15\n", "\xef\xbb\xbfP3 1 2 1000\r\n1 2 3\r\n4 5 1000\r\n\x1a",
          "P5 3 1 255\r\nabc", "P6\t1 1#\n30000\nabcdef\nP2 1 1 9 7"};
}

}  // namespace

std::vector<Target> array_targets() {
  return {{"matrix_market", read_market, market_seeds},
          {"table", read_table, table_seeds},
          {"npy", read_npy, npy_seeds},
          {"npz", read_npz, npz_seeds},
          {"pnm", read_pnm, pnm_seeds}};
}

}  // namespace clfit::fuzz
