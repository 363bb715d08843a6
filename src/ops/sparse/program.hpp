// What the sparse kernels of every format share on the host.
#pragma once

#include <array>
#include <complex>
#include <string>
#include <string_view>

#include "clfit/sparse.hpp"
#include "exec/engine_state.hpp"

namespace clfit::ops {

/// Builds `source` after spmv_common.cl, for the matrix's types.
device::ProgramHandle sparse_program(detail::DeviceState& engine, const detail::CsrOperand& matrix,
                                     std::string_view source, bool gathers_x, const std::string& options);

std::uint64_t longest_row_nonzeros(const detail::CsrOperand& matrix, const Interval& rows);

/// A factor as a kernel argument of the matrix's type.
struct ValueArgument {
  ValueArgument(std::complex<double> value, TypeKind kind);
  [[nodiscard]] const std::byte* data() const { return bytes.data(); }
  [[nodiscard]] std::size_t size() const { return size_bytes; }

  alignas(16) std::array<std::byte, 16> bytes{};
  std::size_t size_bytes;
};

}  // namespace clfit::ops
