// Products of a converted matrix and one vector.
#pragma once

#include <array>
#include <complex>
#include <optional>

#include "exec/engine_state.hpp"
#include "ops/sparse/formats/converted_matrix.hpp"

namespace clfit::ops {

/// The caller holds the engine's mutex for every call but the destructor's.
class ConvertedProduct {
 public:
  /// `original` gives the type and the number of columns. Refuses a kernel that the device cannot build.
  ConvertedProduct(detail::DeviceState& engine, const detail::CsrOperand& original, ConvertedMatrix matrix);
  ConvertedProduct(const ConvertedProduct&) = delete;
  ConvertedProduct& operator=(const ConvertedProduct&) = delete;
  ~ConvertedProduct() { discard_plan(); }

  /// As Report::kernel has it.
  [[nodiscard]] const char* name() const { return is_sliced_ell() ? "sliced ELL" : "column blocks"; }

  /// x and y are single vectors; on the device they have no gaps. Empty, with nothing done, if the limits are
  /// too small for this format.
  std::optional<Report> multiply(const plan::SparseOperands& operands, const detail::Storage& x,
                                 const detail::Storage& y, const Scaling<std::complex<double>>& scaling);

 private:
  [[nodiscard]] bool is_sliced_ell() const { return matrix_.format == SparseFormat::sliced_ell; }
  void discard_plan();

  detail::DeviceState& engine_;
  detail::CsrOperand original_;
  ConvertedMatrix matrix_;
  std::uint64_t group_items_;
  cl::Kernel kernel_;
  /// For the last operands.
  plan::SparseOperands operands_;
  std::optional<plan::Plan> plan_;
  std::array<memory::ContentId, plan::ConvertedArray::x> contents_{};
};

}  // namespace clfit::ops
