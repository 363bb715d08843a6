#include "io/csr/matrix.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/element_type.hpp"
#include "io/convert/convert.hpp"
#include "io/file/memory.hpp"
#include "io/file/scratch.hpp"

namespace clfit::io {
namespace {

/// Sets an element of an i32 or i64 array.
void set_index(void* indices, TypeKind kind, std::size_t position, std::uint64_t value) {
  if (kind == TypeKind::i32) {
    static_cast<std::int32_t*>(indices)[position] = static_cast<std::int32_t>(value);
  } else {
    static_cast<std::int64_t*>(indices)[position] = static_cast<std::int64_t>(value);
  }
}

const std::byte* first_byte(const ConstArrayView& array) { return static_cast<const std::byte*>(array.data); }

bool is_all_zero_bytes(const std::byte* value, std::size_t size_bytes) {
  return std::all_of(value, value + size_bytes, [](std::byte part) { return part == std::byte{}; });
}

/// Makes a matrix in scratch memory from entries that can be listed twice: once to count those of each row,
/// and once to put them in place. `list` calls its argument with the row, column and address of each value.
template <class List>
CsrArrays csr_from_listing(const Place& place, std::size_t rows, std::size_t columns,
                           const ConstArrayView& source, List list) {
  require_sparse_size(place, rows, columns, source.element_count());
  const std::string what = "its copy in CSR format";
  // Element `row + 1` is where the row's next entry goes, and so ends as the offset of the next row.
  Scratch offsets(place, what, (rows + 1) * sizeof(std::int64_t));
  std::int64_t* const cursors = offsets.as<std::int64_t>() + 1;
  list([&](std::size_t row, std::size_t /*column*/, const std::byte* /*value*/) { ++cursors[row]; });
  const std::size_t entries = std::reduce(cursors, cursors + rows);
  std::exclusive_scan(cursors, cursors + rows, cursors, std::int64_t{0});

  const ElementType column_type = numeric_type(index_kind(columns));
  const std::size_t value_bytes = source.type.size_bytes;
  Scratch indices(place, what, entries * column_type.size_bytes);
  Scratch values(place, what, entries * value_bytes);
  list([&](std::size_t row, std::size_t column, const std::byte* value) {
    const std::size_t entry = cursors[row]++;
    set_index(indices.as<void>(), column_type.kind, entry, column);
    std::memcpy(values.as<std::byte>() + entry * value_bytes, value, value_bytes);
  });
  return {rows, columns,
          convert_kind(std::move(offsets).into_array(numeric_type(TypeKind::i64), {rows + 1}),
                       index_kind(entries), place.name),
          std::move(indices).into_array(column_type, {entries}),
          std::move(values).into_array(source.type, {entries})};
}

}  // namespace

std::string counted_entries(std::uint64_t count) {
  return fmt::format("{} {}", count, count == 1 ? "entry" : "entries");
}

std::string describe_size(std::uint64_t rows, std::uint64_t columns, std::uint64_t entries) {
  return fmt::format("the declared size of {} x {} with {}", rows, columns, counted_entries(entries));
}

void require_sparse_size(const Place& place, std::uint64_t rows, std::uint64_t columns,
                         std::uint64_t entries) {
  // Even an empty row or column costs memory, in the offsets or in a vector.
  constexpr std::uint64_t free_extent = std::uint64_t{1} << 28U;
  constexpr std::uint64_t extent_per_entry = 64;
  if (std::max(rows, columns) <= saturating_multiply(entries, extent_per_entry)) return;
  const std::string what = describe_size(rows, columns, entries);
  if (std::max(rows, columns) > free_extent) {
    refuse_at(place, FindingId::size_too_large,
              fmt::format("{} is too large to be believed: past {} rows or columns, a matrix needs an entry "
                          "for every {} of them",
                          what, free_extent, extent_per_entry),
              "correct the size, or renumber the matrix without its empty rows and columns.");
  }
  require_memory(place, what, rows * sizeof(std::int32_t));
}

void require_dense_size(const Place& place, std::uint64_t rows, std::uint64_t columns,
                        std::size_t value_bytes) {
  require_memory(place, fmt::format("the declared size of {} x {}, as a dense array,", rows, columns),
                 saturating_multiply(saturating_multiply(rows, columns), value_bytes));
}

CsrArrays sparse_from_dense(const Place& place, const ConstArrayView& array, Zeros zeros) {
  if (!is_number(array.type.kind) && array.type.kind != TypeKind::boolean) {
    refuse_at(place, FindingId::wrong_element_type,
              fmt::format("its elements are {}, but a matrix needs numbers", kind_name(array.type.kind)),
              "save an array of numbers; of a struct, save one field.");
  }
  if (array.shape.size() != 2) {
    refuse_at(place, FindingId::not_a_matrix,
              fmt::format("it has shape {}, but a matrix has two axes", format_shape(array.shape)),
              "check the order of the arguments, or reshape the array.");
  }
  const std::size_t rows = array.shape[0];
  const std::size_t columns = array.shape[1];
  const std::size_t value_bytes = array.type.size_bytes;
  const ConstArrayView dense = convert_to_row_major(array);
  return csr_from_listing(place, rows, columns, dense, [&](auto add) {
    const std::byte* value = first_byte(dense);
    for (std::size_t row = 0; row < rows && columns > 0; ++row) {
      for (std::size_t column = 0; column < columns; ++column, value += value_bytes) {
        if (zeros == Zeros::keep || !is_all_zero_bytes(value, value_bytes)) add(row, column, value);
      }
    }
  });
}

CsrArrays sparse_from_diagonals(const Place& place, std::size_t rows, std::size_t columns,
                                const ConstArrayView& offsets, const ConstArrayView& diagonals) {
  const ConstArrayView stored = convert_to_row_major(diagonals);
  const std::size_t value_bytes = stored.type.size_bytes;
  const auto width = static_cast<std::int64_t>(std::min(columns, stored.shape[1]));
  // Taking the diagonals from left to right leaves each row sorted.
  std::vector<std::size_t> order(offsets.element_count());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t diagonal) { return index_at(offsets, diagonal); });
  return csr_from_listing(place, rows, columns, stored, [&](auto add) {
    for (const std::size_t diagonal : order) {
      const std::int64_t offset = index_at(offsets, diagonal);
      for (std::int64_t column = std::max<std::int64_t>(offset, 0); column < width; ++column) {
        const std::size_t row = static_cast<std::size_t>(column) - static_cast<std::size_t>(offset);
        const std::byte* value = first_byte(stored) + (diagonal * stored.shape[1] + column) * value_bytes;
        if (row < rows && !is_all_zero_bytes(value, value_bytes)) add(row, column, value);
      }
    }
  });
}

CsrArrays sparse_from_blocks(const Place& place, const CsrArrays& blocks) {
  const ConstArrayView stored = convert_to_row_major(blocks.values);
  const std::size_t height = stored.shape[1];
  const std::size_t width = stored.shape[2];
  return csr_from_listing(place, blocks.rows * height, blocks.columns * width, stored, [&](auto add) {
    const std::byte* value = first_byte(stored);
    for (std::size_t block_row = 0, block = 0; block_row < blocks.rows; ++block_row) {
      for (const std::size_t end = index_at(blocks.row_offsets, block_row + 1); block < end; ++block) {
        const std::size_t first_column = index_at(blocks.column_indices, block) * width;
        for (std::size_t row = block_row * height; row < (block_row + 1) * height; ++row) {
          for (std::size_t column = 0; column < width; ++column, value += stored.type.size_bytes)
            add(row, first_column + column, value);
        }
      }
    }
  });
}

ConstArrayView dense_from_sparse(const Place& place, const CsrArrays& matrix) {
  const std::size_t value_bytes = matrix.values.type.size_bytes;
  require_dense_size(place, matrix.rows, matrix.columns, value_bytes);
  Pages pages(matrix.rows * matrix.columns * value_bytes);
  for (std::size_t row = 0, entry = 0; row < matrix.rows; ++row) {
    for (const std::size_t end = index_at(matrix.row_offsets, row + 1); entry < end; ++entry) {
      const std::size_t position = row * matrix.columns + index_at(matrix.column_indices, entry);
      std::memcpy(pages.as<std::byte>() + position * value_bytes,
                  first_byte(matrix.values) + entry * value_bytes, value_bytes);
    }
  }
  return std::move(pages).into_array(matrix.values.type, {matrix.rows, matrix.columns});
}

}  // namespace clfit::io
