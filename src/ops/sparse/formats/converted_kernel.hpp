// The kernel that multiplies a converted matrix by one vector.
#pragma once

#include <span>

#include "exec/engine_state.hpp"
#include "exec/stream/launcher.hpp"
#include "ops/sparse/formats/converted_matrix.hpp"

namespace clfit::ops {

/// The name that Report::kernel gets for a format other than CSR.
inline const char* converted_kernel_name(SparseFormat format) {
  return format == SparseFormat::sliced_ell ? "sliced ELL" : "column blocks";
}

class ConvertedKernel {
 public:
  /// `original` gives the types. Refuses a kernel that the device cannot build.
  ConvertedKernel(detail::DeviceState& engine, const detail::CsrOperand& original,
                  const ConvertedMatrix& matrix);

  /// Launches the step of plan::plan_converted() that has this box.
  void launch(const Box& box, std::span<const cl_mem> buffers, const detail::SparseCall& call,
              exec::Launcher& launcher) const;

 private:
  SparseFormat format_;
  TypeKind kind_;
  std::uint64_t group_items_;
  device::KernelHandle kernel_;
};

}  // namespace clfit::ops
