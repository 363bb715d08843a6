#include "ops/sparse/program.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/element_type.hpp"

namespace clfit::ops {
namespace {

constexpr std::string_view sparse_common_source =
#include "spmv_common.cl.inc"
    ;

bool is_single_precision(TypeKind kind) { return kind == TypeKind::f32 || kind == TypeKind::c64; }

}  // namespace

device::ProgramHandle sparse_program(detail::DeviceState& engine, const detail::CsrOperand& matrix,
                                     std::string_view source, bool gathers_x, const std::string& options) {
  // Checked indices are never negative, so one unsigned kernel serves both signs.
  const auto index_type = [](const IndexView& indices) {
    return scalar_bytes(indices.kind()) == 4 ? "uint" : "ulong";
  };
  // Compilers print their warnings to the terminal, which a library must not.
  return engine.programs.from_source(
      std::string(sparse_common_source).append(source),
      fmt::format("-w -DREAL={} -DCOMPLEX={:d} -DOFFSET={} -DCOLUMN={} -DGATHERED_X={:d} {}",
                  is_single_precision(matrix.value_kind) ? "float" : "double", is_complex(matrix.value_kind),
                  index_type(matrix.row_offsets), index_type(matrix.column_indices), gathers_x, options));
}

std::uint64_t longest_row_nonzeros(const detail::CsrOperand& matrix, const Interval& rows) {
  std::int64_t longest = 0;
  for (std::uint64_t row = rows.begin; row < rows.end; ++row)
    longest = std::max(longest, matrix.row_offsets[row + 1] - matrix.row_offsets[row]);
  return longest;
}

ValueArgument::ValueArgument(std::complex<double> value, TypeKind kind) : size_bytes(scalar_bytes(kind)) {
  const std::complex<float> narrow(value);
  std::memcpy(bytes.data(), is_single_precision(kind) ? static_cast<const void*>(&narrow) : &value,
              size_bytes);
}

}  // namespace clfit::ops
