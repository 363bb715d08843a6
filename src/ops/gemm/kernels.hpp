// Builds the dense kernels, and launches them for a step.
#pragma once

#include <span>

#include "exec/engine_state.hpp"
#include "exec/stream/launcher.hpp"
#include "ops/gemm/shape.hpp"
#include "plan/gemm/plan.hpp"

namespace clfit::ops {

struct GemmPass;

struct GemmFactors {
  double alpha = 1;
  double beta = 0;
};

class GemmKernels {
 public:
  /// Refuses if the kernels do not build. `target` must outlive this.
  GemmKernels(detail::DeviceState& engine, const GemmKernelShape& shape, const Target& target);

  /// `gemm` is the plan of `spec` for this shape.
  void launch(const plan::GemmSpec& spec, const plan::GemmPlan& gemm, std::size_t step,
              std::span<const cl_mem> buffers, GemmFactors factors, exec::Launcher& launcher) const;

 private:
  void launch_pass(GemmPass pass, std::span<const cl_mem> buffers, GemmFactors factors,
                   exec::Launcher& launcher) const;

  GemmKernelShape shape_;
  const Target& target_;
  device::KernelHandle pack_;  ///< Null for the direct kernel.
  device::KernelHandle multiply_;
  device::KernelHandle add_parts_;
};

}  // namespace clfit::ops
