// Sparse matrices in .npz archives, as scipy.sparse.save_npz writes them.
#include <fmt/format.h>

#include <array>
#include <span>

#include "base/element_type.hpp"
#include "base/host/parallel.hpp"
#include "base/text.hpp"
#include "io/convert/convert.hpp"
#include "io/csr/matrix.hpp"
#include "io/formats.hpp"
#include "io/npy/header.hpp"
#include "io/npy/npy.hpp"
#include "io/text/number_text.hpp"

namespace clfit::io {
namespace {

const char* const save_as_csr = "save the matrix with scipy.sparse.save_npz(name, matrix.tocsr()).";

[[noreturn]] void refuse_matrix(const Place& place, std::string_view cause) {
  refuse_at(place, FindingId::inconsistent_matrix, cause,
            "call check_format() on the matrix in SciPy, mend it and save it again.");
}

ConstArrayView member_with_axes(const ZipArchive& archive, const std::string& name, std::size_t axis_count) {
  if (!archive.contains(name))
    refuse_at(archive.place(), FindingId::inconsistent_matrix, "the archive has no " + name, save_as_csr);
  const Place place = archive.place_of(name);
  ConstArrayView array = parse_npy(place, archive.extract(name));
  if (array.shape.size() != axis_count) {
    refuse_matrix(place, fmt::format("it has shape {}, not {} {}", format_shape(array.shape), axis_count,
                                     axis_count == 1 ? "axis" : "axes"));
  }
  return array;
}

/// Reads a member that holds integers, as i32 or i64 in row-major order.
ConstArrayView index_member(const ZipArchive& archive, const std::string& name, std::size_t axis_count = 1) {
  const ConstArrayView array = convert_to_row_major(member_with_axes(archive, name, axis_count));
  const TypeKind kind = array.type.kind;
  if (!is_integer(kind))
    refuse_matrix(archive.place_of(name), fmt::format("it holds {}, not integers", kind_name(kind)));
  return convert_kind(array, kind <= TypeKind::i32 ? TypeKind::i32 : TypeKind::i64,
                      archive.place_of(name).name);
}

ConstArrayView value_member(const ZipArchive& archive, std::size_t axis_count) {
  ConstArrayView values = member_with_axes(archive, "data.npy", axis_count);
  if (!is_number(values.type.kind) && values.type.kind != TypeKind::boolean)
    refuse_matrix(archive.place_of("data.npy"), "it does not hold numbers");
  return values;
}

struct SparseShape {
  std::size_t rows;
  std::size_t columns;
  bool is_vector;  ///< It has one axis, which is stored as a row.
};

SparseShape shape_of(const ZipArchive& archive) {
  const ConstArrayView shape = index_member(archive, "shape.npy");
  const std::size_t axis_count = shape.element_count();
  if ((axis_count != 1 && axis_count != 2) || index_at(shape, 0) < 0 || index_at(shape, axis_count - 1) < 0) {
    refuse_at(archive.place(), FindingId::not_a_matrix, "its shape is not one or two numbers from zero up",
              "save a two-dimensional matrix.");
  }
  return {axis_count == 1 ? 1 : static_cast<std::size_t>(index_at(shape, 0)),
          static_cast<std::size_t>(index_at(shape, axis_count - 1)), axis_count == 1};
}

/// Returns "csr", "coo" and so on. np.savez writes no format.npy, so the members and their sizes may decide.
std::string sparse_format_of(const ZipArchive& archive, const SparseShape& shape) {
  if (archive.contains("format.npy")) {
    // SciPy has stored the name both as bytes and as UTF-32.
    const Bytes bytes = archive.extract("format.npy");
    std::string format(bytes.view.substr(npy_header_bytes(archive.place_of("format.npy"), bytes.view), 64));
    std::erase(format, '\0');
    return format;
  }
  if (archive.contains("row.npy")) return "coo";
  if (shape.rows == shape.columns) {
    refuse_at(archive.place(), FindingId::unsupported_format,
              "the archive has no format.npy, and a square matrix with these parts may be CSR or CSC",
              "add format=\"csr\" or format=\"csc\" to the call of np.savez, or use scipy.sparse.save_npz.");
  }
  return index_member(archive, "indptr.npy").element_count() == shape.columns + 1 ? "csc" : "csr";
}

void check_indices(const Place& place, const ConstArrayView& indices, std::size_t entries, std::size_t extent,
                   std::string_view noun) {
  if (indices.element_count() != entries) {
    refuse_matrix(
        place, fmt::format("its length is {}, but that of data.npy is {}", indices.element_count(), entries));
  }
  for (std::size_t position = 0; position < entries; ++position) {
    if (const std::int64_t index = index_at(indices, position); static_cast<std::uint64_t>(index) >= extent) {
      refuse_at(place, FindingId::index_out_of_range,
                fmt::format("{} index {} at position {} is out of range: the matrix has {}, counted from 0",
                            noun, index, position, counted(extent, noun)),
                "correct the index or the matrix's shape.");
    }
  }
}

void check_offsets(const Place& place, const ConstArrayView& offsets, std::size_t entries, std::size_t extent,
                   std::string_view noun) {
  if (offsets.element_count() != extent + 1) {
    refuse_matrix(place,
                  fmt::format("it has {}, but a matrix of {} needs {}",
                              counted(offsets.element_count(), "offset"), counted(extent, noun), extent + 1));
  }
  for (std::size_t position = 0; position < extent; ++position) {
    if (index_at(offsets, position + 1) < index_at(offsets, position)) {
      refuse_matrix(place,
                    fmt::format("the offsets fall from {} to {} at position {}", index_at(offsets, position),
                                index_at(offsets, position + 1), position + 1));
    }
  }
  if (index_at(offsets, 0) != 0 || static_cast<std::uint64_t>(index_at(offsets, extent)) != entries) {
    refuse_matrix(place,
                  fmt::format("the offsets run from {} to {}, not from 0 to {}, the length of data.npy",
                              index_at(offsets, 0), index_at(offsets, extent), entries));
  }
}

/// Sorts the entries of a COO matrix, or with `by_column` of a CSC matrix, whose `columns` are offsets.
/// Duplicates are summed in the widest type of the values' family.
CsrArrays sorted_into_csr(const Place& place, const MatrixFacts& facts, const ConstArrayView& rows,
                          const ConstArrayView& columns, const ConstArrayView& values, bool by_column) {
  const auto build = [&]<class Value>(Value) {
    const ConstArrayView wide = convert_kind(values, value_kind<Value>, place.name);
    const auto builder = CsrBuilder<Value>::create(place, facts);
    std::uint64_t position = 0;
    std::uint64_t column = 0;
    for (const Value& value : std::span(static_cast<const Value*>(wide.data), wide.element_count())) {
      if (!by_column) column = index_at(columns, position);
      while (by_column && static_cast<std::uint64_t>(index_at(columns, column + 1)) <= position) ++column;
      const Entry<Value> entry{static_cast<std::uint64_t>(index_at(rows, position++)), column, value};
      builder->add({&entry, 1});
    }
    return builder->finish();
  };
  const TypeKind kind = values.type.kind;
  CsrArrays result =
      with_parsed_type(kind == TypeKind::boolean ? TypeKind::u8 : kind, is_complex(kind), build);
  result.values = convert_kind(result.values, kind, place.name + ", with duplicates summed");
  return result;
}

/// Unpacks the values and the two named arrays of indices in parallel.
std::array<ConstArrayView, 3> three_members(const ZipArchive& archive,
                                            const std::array<std::string, 2>& names,
                                            std::size_t value_axis_count = 1) {
  std::array<ConstArrayView, 3> members;
  parallel_for(members.size(), [&](std::size_t task) {
    members.at(task) =
        task == 0 ? value_member(archive, value_axis_count) : index_member(archive, names.at(task - 1));
  });
  return members;
}

/// Reads CSR, BSR in units of blocks, or CSC as the CSR of its transpose. `nouns` name the two axes.
CsrArrays read_compressed(const ZipArchive& archive, std::size_t rows, std::size_t columns,
                          const std::array<std::string_view, 2>& nouns, bool has_blocks = false) {
  const auto [values, indices, offsets] =
      three_members(archive, {"indices.npy", "indptr.npy"}, has_blocks ? 3 : 1);
  require_sparse_size(archive.place(), rows, columns, values.element_count());
  if (has_blocks) {
    const std::size_t height = values.shape[1];
    const std::size_t width = values.shape[2];
    if (height == 0 || width == 0 || rows % height != 0 || columns % width != 0) {
      refuse_matrix(
          archive.place_of("data.npy"),
          fmt::format("blocks of {} x {} do not tile a matrix of {} x {}", height, width, rows, columns));
    }
    rows /= height;
    columns /= width;
  }
  check_offsets(archive.place_of("indptr.npy"), offsets, values.shape[0], rows, nouns[0]);
  check_indices(archive.place_of("indices.npy"), indices, values.shape[0], columns, nouns[1]);
  return {rows, columns, offsets, indices, values};
}

/// The transpose, with its rows sorted and duplicates summed.
CsrArrays transposed(const Place& place, const CsrArrays& matrix) {
  const MatrixFacts facts{matrix.columns, matrix.rows, matrix.values.element_count()};
  return sorted_into_csr(place, facts, matrix.column_indices, matrix.row_offsets, matrix.values, true);
}

/// SciPy saves the indices as row.npy and col.npy, or as the rows of coords.npy, one for each axis.
CsrArrays read_coo(const ZipArchive& archive, const SparseShape& shape) {
  const bool has_coords = archive.contains("coords.npy");
  const std::array<std::string, 2> names{has_coords ? "coords.npy" : "row.npy",
                                         has_coords ? "coords.npy" : "col.npy"};
  std::array<ConstArrayView, 3> members =
      has_coords ? std::array<ConstArrayView, 3>{value_member(archive, 1)} : three_members(archive, names);
  auto& [values, rows, columns] = members;
  if (has_coords) {
    const ConstArrayView coords = index_member(archive, names[0], 2);
    if (coords.shape[0] != (shape.is_vector ? 1 : 2))
      refuse_matrix(archive.place_of(names[0]), "it does not have a row of indices for each axis");
    const std::size_t count = coords.shape[1];
    const ConstArrayView first{coords.data, coords.type, {count}, Layout::row_major, coords.owner};
    rows = shape.is_vector ? Pages(first.size_bytes()).into_array(first.type, {count}) : first;
    columns = first;
    if (!shape.is_vector) columns.data = static_cast<const std::byte*>(first.data) + first.size_bytes();
  }
  const std::size_t entries = values.element_count();
  require_sparse_size(archive.place(), shape.rows, shape.columns, entries);
  check_indices(archive.place_of(names[0]), rows, entries, shape.rows, "row");
  check_indices(archive.place_of(names[1]), columns, entries, shape.columns, "column");
  return sorted_into_csr(archive.place(), {shape.rows, shape.columns, entries}, rows, columns, values, false);
}

CsrArrays read_diagonals(const ZipArchive& archive, const SparseShape& shape) {
  const ConstArrayView offsets = index_member(archive, "offsets.npy");
  const ConstArrayView diagonals = value_member(archive, 2);
  if (diagonals.shape[0] != offsets.element_count()) {
    refuse_matrix(archive.place_of("offsets.npy"),
                  fmt::format("it has {}, but data.npy has {}", counted(offsets.element_count(), "offset"),
                              counted(diagonals.shape[0], "diagonal")));
  }
  return sparse_from_diagonals(archive.place(), shape.rows, shape.columns, offsets, diagonals);
}

}  // namespace

bool holds_sparse_matrix(const ZipArchive& archive) {
  return archive.contains("data.npy") &&
         (archive.contains("format.npy") ||
          (archive.contains("shape.npy") && (archive.contains("indptr.npy") || archive.contains("row.npy"))));
}

CsrArrays read_sparse_npz(const ZipArchive& archive) {
  const Place& place = archive.place();
  const SparseShape shape = shape_of(archive);
  const std::string format = sparse_format_of(archive, shape);
  if (format == "csr") return read_compressed(archive, shape.rows, shape.columns, {"row", "column"});
  if (format == "csc")
    return transposed(place, read_compressed(archive, shape.columns, shape.rows, {"column", "row"}));
  if (format == "coo") return read_coo(archive, shape);
  if (format == "dia") return read_diagonals(archive, shape);
  if (format == "bsr") {
    return sparse_from_blocks(
        place, read_compressed(archive, shape.rows, shape.columns, {"block row", "block column"}, true));
  }
  refuse_at(
      place, FindingId::unsupported_format,
      fmt::format("the matrix is in the format {}; clfit reads csr, csc, coo, dia and bsr", excerpt(format)),
      save_as_csr);
}

ConstArrayView read_dense_npz(const ZipArchive& archive) {
  const SparseShape shape = shape_of(archive);
  // Transposing sums any duplicates, and the row-major transpose is the column-major matrix.
  ConstArrayView dense =
      dense_from_sparse(archive.place(), transposed(archive.place(), read_sparse_npz(archive)));
  dense.shape = shape.is_vector ? std::vector{shape.columns} : std::vector{shape.rows, shape.columns};
  dense.layout = shape.is_vector ? Layout::row_major : Layout::column_major;
  return dense;
}

}  // namespace clfit::io
