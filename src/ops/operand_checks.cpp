#include "ops/operand_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/arithmetic.hpp"
#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/region.hpp"
#include "exec/csr_checks.hpp"
#include "exec/operands.hpp"

namespace clfit::ops {
namespace {

/// The parts of a checked matrix's arrays that its rows use.
std::array<exec::Operand, 3> parts_of(const detail::CsrOperand& matrix) {
  const auto part = [](std::string_view name, const void* array, const Interval& entries, TypeKind kind) {
    return exec::Operand{name, array, nullptr, elements_region(entries, scalar_bytes(kind))};
  };
  const IndexView& offsets = matrix.row_offsets;
  const IndexView& columns = matrix.column_indices;
  const Interval nonzeros = exec::nonzeros_of(matrix);
  return {part("the array of row offsets", offsets.bytes(), {0, offsets.size()}, offsets.kind()),
          part("the array of column indices", columns.bytes(), nonzeros, columns.kind()),
          part("the array of values", matrix.values, nonzeros, matrix.value_kind)};
}

exec::Operand dense_operand(std::string_view name, const detail::DenseOperand& operand,
                            std::uint64_t element_bytes, bool is_written) {
  const DenseShape& shape = operand.shape;
  const bool by_rows = shape.layout == Layout::row_major;
  const std::uint64_t inner = by_rows ? shape.columns : shape.rows;
  return {name, operand.storage.host, operand.storage.device,
          Region{0, inner * element_bytes}.repeated(
              by_rows ? shape.rows : shape.columns,
              std::max<std::uint64_t>(inner, shape.leading_dimension) * element_bytes),
          is_written};
}

/// Refuses a view that takes the columns of a column-major matrix for its rows, or the reverse.
void check_layout_of_matrix(std::string_view name, const detail::DenseOperand& operand,
                            std::uint64_t leading) {
  const DenseShape& shape = operand.shape;
  if (!operand.storage.matrix || shape.rows <= 1 || shape.columns <= 1) return;
  const auto [rows, columns, is_column_major] = *operand.storage.matrix;
  if (is_column_major == (shape.layout == Layout::column_major) ||
      leading != (is_column_major ? columns : rows))
    return;
  const auto word = [](bool by_columns) { return by_columns ? "column" : "row"; };
  refuse(FindingId::shape_mismatch,
         fmt::format("{} is a {}-major matrix of {} x {}, but is viewed as {}-major.", name,
                     word(is_column_major), rows, columns, word(!is_column_major)),
         fmt::format("give its view Layout::{}_major, or use a {}-major matrix.", word(is_column_major),
                     word(!is_column_major)));
}

}  // namespace

void check_precision(TypeKind kind, const DeviceInfo& device) {
  if (part_kind(kind) == TypeKind::f64 && !device.limits.has_f64) {
    refuse(FindingId::f64_unsupported,
           fmt::format("the job needs f64 arithmetic, which {} does not have.", device.name),
           {"compute in f32 ({}), or choose a device that has f64.", {{Option::precision, "f32"}}});
  }
}

void describe_operand(exec::JobDescription& description, const std::string& name,
                      const detail::DenseOperand& operand, std::uint64_t element_bytes, bool is_read) {
  const DenseShape& shape = operand.shape;
  description.add("the shape of " + name,
                  fmt::format("{} x {} by {}, with leading dimension {} and elements of {} bytes", shape.rows,
                              shape.columns, shape.layout == Layout::row_major ? "rows" : "columns",
                              shape.leading_dimension, element_bytes));
  if (is_read)
    description.add_region(name, operand.storage.host,
                           dense_operand(name, operand, element_bytes, false).bytes);
}

void describe_output(exec::JobDescription& description, const std::string& name, const ConstArrayView& array,
                     bool is_read) {
  if (is_read) return description.add_array(name, array);
  if (array.layout == Layout::column_major) description.add("the order of " + name, "Fortran order");
}

void describe_matrix(exec::JobDescription& description, const detail::CsrOperand& matrix) {
  for (const exec::Operand& part : parts_of(matrix))
    description.add_region(std::string(part.name), static_cast<const std::byte*>(part.host), part.bytes);
}

plan::DensePlacement checked_placement(std::string_view name, const detail::DenseOperand& operand,
                                       std::uint64_t element_bytes) {
  const DenseShape& shape = operand.shape;
  const bool by_rows = shape.layout == Layout::row_major;
  const std::uint64_t inner = by_rows ? shape.columns : shape.rows;
  const std::uint64_t outer = by_rows ? shape.rows : shape.columns;
  const std::uint64_t leading = shape.leading_dimension > 0 ? shape.leading_dimension : inner;
  if (leading < inner) {
    refuse(FindingId::shape_mismatch,
           fmt::format("{} is {} x {}, but its leading dimension is {}.", name, shape.rows, shape.columns,
                       leading),
           fmt::format("give at least {}, or check the layout.", inner));
  }
  check_layout_of_matrix(name, operand, leading);
  const std::uint64_t needed =
      inner > 0 && outer > 0 ? saturating_add(saturating_multiply(outer - 1, leading), inner) : 0;
  const std::uint64_t held = operand.storage.size_bytes / element_bytes;
  if (needed > held) {
    refuse(FindingId::shape_mismatch,
           fmt::format("{} is {} x {} and so needs {} elements, but its array has {}.", name, shape.rows,
                       shape.columns, needed, held),
           "correct the shape, or pass the whole array.");
  }
  return {by_rows ? leading : 1, by_rows ? 1 : leading, operand.storage.device != nullptr};
}

void check_product_operands(const Engine& engine, const detail::CsrOperand& matrix,
                            const detail::DenseOperand& x, const detail::DenseOperand& y) {
  if (x.shape.rows != matrix.columns || y.shape.rows != matrix.rows || x.shape.columns != y.shape.columns) {
    refuse(FindingId::shape_mismatch,
           fmt::format("the matrix is {} x {}, x is {} x {} and y is {} x {}.", matrix.rows, matrix.columns,
                       x.shape.rows, x.shape.columns, y.shape.rows, y.shape.columns),
           fmt::format("x needs {} rows and y needs {}, and both the same number of columns.", matrix.columns,
                       matrix.rows));
  }
  const std::uint64_t value_bytes = scalar_bytes(matrix.value_kind);
  const auto [offsets, columns, values] = parts_of(matrix);
  exec::check_operands(engine, std::array{offsets, columns, values, dense_operand("x", x, value_bytes, false),
                                          dense_operand("y", y, value_bytes, true)});
}

void check_apart(const Engine& engine, std::string_view input_name, const detail::DenseOperand& input,
                 std::string_view output_name, const detail::DenseOperand& output,
                 std::uint64_t element_bytes) {
  exec::check_operands(engine, std::array{dense_operand(input_name, input, element_bytes, false),
                                          dense_operand(output_name, output, element_bytes, true)});
}

}  // namespace clfit::ops
