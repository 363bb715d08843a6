// The filter kernels: which ones suit a device and a filter, and how to launch them for a step.
#pragma once

#include <cstdint>
#include <map>
#include <span>

#include "clfit/blur.hpp"
#include "exec/engine_state.hpp"
#include "exec/stream/launcher.hpp"
#include "ops/blur/plan.hpp"
#include "ops/tuning/tuning.hpp"

namespace clfit::ops {

/// Returns the float type in which samples of this type are summed.
constexpr TypeKind real_kind_for(TypeKind sample) {
  return sample == TypeKind::i32 || sample == TypeKind::f64 ? TypeKind::f64 : TypeKind::f32;
}

/// The parameters of a device's kernels for one filter.
struct BlurKernelShape {
  /// blur_cpu.cl takes an array of taps; blur_gpu.cl has them built in.
  Fusion fusion = Fusion::none;
  std::uint64_t fused_lanes = 1;
  std::uint64_t pass_lanes = 1;  ///< The vector width of blur_passes.cl.
  std::uint64_t group_items = 1;
  std::uint64_t batch_rows = 1;     ///< BATCH_ROWS in blur_gpu.cl.
  std::uint64_t block_samples = 0;  ///< The samples of a row that one item of blur_cpu.cl filters.
  /// A fused launch is cut into bands of rows, so as to have about this many groups.
  std::uint64_t wanted_groups = 1;
};

const Tunable& blur_cpu_tunable();
const Tunable& blur_gpu_tunable();

class BlurKernels {
 public:
  /// Chooses the kernels for a device. `filter` must outlive this. `is_buffered` says that the host packs the
  /// windows itself, as it does for a stream or for converted pixels.
  BlurKernels(detail::DeviceState& state, TypeKind sample_kind, const SeparableFilter& filter,
              const BlurSpec& spec, bool is_buffered);

  /// Returns the spec, completed with what depends on the device and the kernels.
  [[nodiscard]] const BlurSpec& spec() const { return spec_; }
  /// Only the GPU kernel moves vectors that must be aligned.
  [[nodiscard]] std::uint64_t alignment_bytes() const {
    return spec_.sample_bytes * (shape_.fusion == Fusion::with_built_in_taps ? shape_.fused_lanes : 1);
  }

  /// Builds what the step needs, unless an earlier step needed it too.
  void build(detail::DeviceState& state, const Box& box, const BlurStep& step);
  void launch(const Box& box, const BlurStep& step, std::span<const cl_mem> buffers,
              exec::Launcher& launcher) const;

 private:
  struct Arguments;

  [[nodiscard]] Arguments arguments_of(const Box& box, const BlurStep& step) const;
  void launch_passes(const Box& box, const BlurStep& step, std::span<const cl_mem> buffers,
                     exec::Launcher& launcher) const;

  TypeKind sample_kind_;
  const SeparableFilter& filter_;
  BlurKernelShape shape_;
  BlurSpec spec_;
  std::map<bool, device::KernelHandle> fused_by_alignment_;
  device::KernelHandle pad_rows_;
  device::KernelHandle filter_rows_;
  device::KernelHandle filter_columns_;
};

}  // namespace clfit::ops
