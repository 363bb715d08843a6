// The sparse kernels: which one suits a device, and how to launch it for a step.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "clfit/sparse.hpp"
#include "exec/engine_state.hpp"
#include "exec/stream/launcher.hpp"
#include "ops/sparse/formats/converted_matrix.hpp"
#include "ops/tuning/tuning.hpp"
#include "plan/sparse/plan.hpp"

namespace clfit::ops {

/// One kernel file with its parameters.
struct SparseKernelShape {
  enum class File { cpu, gpu, block, block_gpu };

  File file = File::cpu;
  std::uint64_t tile_entries = 0;
  std::uint64_t group_items = 1;
  /// What one work-item takes: runs of four nonzeros in the GPU's kernel, and vectors in those for blocks.
  std::uint64_t item_width = 1;

  /// How many values or column indices the kernel loads at once, from an address aligned for that many.
  [[nodiscard]] std::uint64_t load_elements() const { return file == File::gpu ? 4 : 1; }
  /// How many entries of x or y it loads at once.
  [[nodiscard]] std::uint64_t load_vectors() const { return file == File::block_gpu ? item_width : 1; }
  [[nodiscard]] bool takes_blocks() const { return file == File::block || file == File::block_gpu; }
  /// The name that Report::kernel gets.
  [[nodiscard]] const char* name() const {
    return file == File::cpu ? "cpu" : file == File::gpu ? "gpu" : "block";
  }
  bool operator==(const SparseKernelShape&) const = default;
};

const Tunable& sparse_cpu_tunable();
const Tunable& sparse_gpu_tunable();

std::uint64_t longest_row_nonzeros(const detail::CsrOperand& matrix, const Interval& rows);

/// `as_block` is for several vectors, or one with gaps between its entries.
SparseKernelShape choose_sparse_shape(Tuning& tuning, std::uint64_t value_bytes, bool as_block);

/// The kernels that run one plan for CSR arrays.
class SparseKernels {
 public:
  /// The steps of one plan need a program for each variant that they use. Only blocks of vectors on a GPU set
  /// the last two members.
  struct Variant {
    bool gathers_x = false;
    bool is_packed = false;
    bool walks_tiles = false;

    auto operator<=>(const Variant&) const = default;  // NOLINT(modernize-use-nullptr): it compares with 0.
  };

  /// `plan` must outlive this.
  SparseKernels(const detail::CsrOperand& matrix, const SparseKernelShape& shape,
                const plan::SparseOperands& operands, const plan::SparsePlan& plan);

  /// Builds what the plan's steps need, once. It does not read the matrix.
  void build(detail::DeviceState& engine);

  void launch(std::size_t step, std::span<const cl_mem> buffers, const detail::SparseCall& call,
              exec::Launcher& launcher) const;

 private:
  struct Built {
    device::KernelHandle multiply;
    device::KernelHandle add_carries;
    device::KernelHandle multiply_short_rows;  ///< Null if `multiply` does those too.
  };

  [[nodiscard]] bool has_long_rows(std::size_t step) const {
    return has_long_rows_[step % has_long_rows_.size()];
  }
  [[nodiscard]] std::pair<plan::BlockInBuffer, plan::BlockInBuffer> x_and_y_of(std::size_t step) const;
  [[nodiscard]] Variant variant_of(std::size_t step) const;

  detail::CsrOperand matrix_;
  SparseKernelShape shape_;
  plan::SparseOperands operands_;
  const plan::SparsePlan& plan_;
  std::map<Variant, Built> built_;
  std::size_t built_steps_ = 0;
  /// It has an entry for each strip, and is empty except for blocks of vectors on a GPU.
  std::vector<bool> has_long_rows_;
};

/// The name that Report::kernel gets for a format other than CSR.
inline const char* converted_kernel_name(SparseFormat format) {
  return format == SparseFormat::sliced_ell ? "sliced ELL" : "column blocks";
}

/// The kernel that multiplies a converted matrix by one vector.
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
