#include "ops/sparse/kernels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <string>
#include <tuple>

#include "base/element_type.hpp"
#include "ops/arguments.hpp"

namespace clfit::ops {
namespace {

using plan::SparseArray;
using File = SparseKernelShape::File;

constexpr std::string_view sparse_common_source =
#include "spmv_common.cl.inc"
    ;
constexpr std::string_view team_source =
#include "spmv_team.cl.inc"
    ;
constexpr std::string_view team_rows_source =
#include "spmv_team_rows.cl.inc"
    ;
constexpr std::string_view team_tiles_source =
#include "spmv_team_tiles.cl.inc"
    ;
constexpr std::string_view cpu_source =
#include "spmv_cpu.cl.inc"
    ;
constexpr std::string_view gpu_source =
#include "spmv_gpu.cl.inc"
    ;
constexpr std::string_view block_source =
#include "spmv_block.cl.inc"
    ;
constexpr std::string_view sliced_ell_source =
#include "spmv_sliced_ell.cl.inc"
    ;
constexpr std::string_view column_blocks_source =
#include "spmv_column_blocks.cl.inc"
    ;

/// The GPU kernel's loads start at a multiple of this many nonzeros.
constexpr std::uint64_t load_nonzeros = 32;
/// Teams of this many work-items or more walk through whole tiles, where rows are not all short.
constexpr std::uint64_t wide_team_items = 8;

/// How many runs of four entries a work-item of sliced ELL loads at once: those of an average row, as far as
/// registers hold them.
std::uint64_t quads_in_flight(const plan::BlockLayout& layout) {
  const std::uint64_t row_quads =
      divide_up(layout.first_entries.back(), 4 * std::max<std::uint64_t>(layout.first_rows.back(), 1));
  return std::clamp<std::uint64_t>(row_quads, 1, divide_up(28, layout.value_bytes));
}

/// Whether each work-item can load its vectors of a row at once.
bool is_packed(const plan::BlockInBuffer& block, std::uint64_t vectors, std::uint64_t item_vectors) {
  constexpr std::uint64_t most_stride_elements = 1U << 27U;
  return block.column_stride == 1 && (block.start | block.row_stride | vectors) % item_vectors == 0 &&
         block.row_stride <= most_stride_elements;
}

/// Builds `source` after spmv_common.cl, for the matrix's types.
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
                  part_kind(matrix.value_kind) == TypeKind::f32 ? "float" : "double",
                  is_complex(matrix.value_kind), index_type(matrix.row_offsets),
                  index_type(matrix.column_indices), gathers_x, options));
}

device::ProgramHandle csr_program(detail::DeviceState& engine, const detail::CsrOperand& matrix,
                                  const SparseKernelShape& shape, const SparseKernels::Variant& variant) {
  const auto build = [&](std::string_view source, const std::string& options) {
    return sparse_program(engine, matrix, source, variant.gathers_x, options);
  };
  if (shape.file == File::cpu) return build(cpu_source, "");
  if (shape.file == File::gpu)
    return build(gpu_source, fmt::format("-DGROUP_ITEMS={} -DITEM_QUADS={} -DLOAD_NONZEROS={}",
                                         shape.group_items, shape.item_width, load_nonzeros));
  std::string options = fmt::format("-DITEM_VECTORS={}", shape.item_width);
  if (shape.file == File::block) return build(block_source, options);
  options += fmt::format(" -DPACKED={:d} -DSHORT_ROW_NONZEROS={}", variant.is_packed,
                         plan::slack_entries(shape.tile_entries));
  // The kernels mostly wait for memory, so more work-items at once gain more than registers would.
  if (variant.is_packed && matrix.value_kind == TypeKind::f32 && engine.device.quirks.compiles_ptx)
    options += fmt::format(" -cl-nv-maxrregcount={}", variant.walks_tiles ? 48 : 40);
  return build(std::string(team_source).append(variant.walks_tiles ? team_tiles_source : team_rows_source),
               options);
}

}  // namespace

std::uint64_t longest_row_nonzeros(const detail::CsrOperand& matrix, const Interval& rows) {
  std::int64_t longest = 0;
  for (std::uint64_t row = rows.begin; row < rows.end; ++row)
    longest = std::max(longest, matrix.row_offsets[row + 1] - matrix.row_offsets[row]);
  return longest;
}

SparseKernelShape choose_sparse_shape(Tuning& tuning, std::uint64_t value_bytes, bool as_block) {
  const Limits& limits = tuning.target().info.limits;
  // Complex values take the parameters of f64, scaled to the same bytes.
  const TypeKind tuned_kind = value_bytes == 4 ? TypeKind::f32 : TypeKind::f64;
  if (const auto& cpu = tuning.parameters(sparse_cpu_tunable(), tuned_kind)) {
    return as_block ? SparseKernelShape{File::block, 4096, 1, 32 / scalar_bytes(tuned_kind)}
                    : SparseKernelShape{File::cpu, cpu->at("tile_entries")};
  }
  const Parameters& gpu = tuning.parameters(sparse_gpu_tunable(), tuned_kind).value();
  const std::uint64_t group_items =
      std::min(std::bit_floor(tuning.target().most_group_items()), gpu.at("group_items"));
  const std::uint64_t item_quads =
      std::min(limits.local_memory_bytes / 2 / (4 * value_bytes * group_items),
               divide_up(gpu.at("item_quads") * scalar_bytes(tuned_kind), value_bytes));
  const std::uint64_t group_nonzeros = group_items * item_quads * 4;
  if (as_block || group_nonzeros < 4 * load_nonzeros)
    return {File::block_gpu, 128, group_items, 16 / value_bytes};
  return {File::gpu, group_nonzeros - load_nonzeros, group_items, item_quads};
}

SparseKernels::SparseKernels(const detail::CsrOperand& matrix, const SparseKernelShape& shape,
                             const plan::SparseOperands& operands, const plan::SparsePlan& plan)
    : matrix_(matrix), shape_(shape), operands_(operands), plan_(plan) {
  if (shape.file != File::block_gpu) return;
  for (const plan::Strip& strip : plan.strips)
    has_long_rows_.push_back(longest_row_nonzeros(matrix, strip.rows) >
                             plan::slack_entries(shape.tile_entries));
}

std::pair<plan::BlockInBuffer, plan::BlockInBuffer> SparseKernels::x_and_y_of(std::size_t step) const {
  const plan::Strip& strip = plan_.strip(step);
  const Interval& vectors = plan_.plan.box(step)[2];
  return {
      plan::block_in_buffer(strip.gathers_x ? plan::DensePlacement{} : operands_.x, strip.x_rows, vectors),
      plan::block_in_buffer(operands_.y, strip.rows, vectors)};
}

SparseKernels::Variant SparseKernels::variant_of(std::size_t step) const {
  Variant variant{.gathers_x = plan_.strip(step).gathers_x};
  if (shape_.file != File::block_gpu) return variant;
  const std::uint64_t vectors = plan_.plan.box(step)[2].size();
  const auto [x, y] = x_and_y_of(step);
  variant.is_packed = operands_.are_aligned && is_packed(x, vectors, shape_.item_width) &&
                      is_packed(y, vectors, shape_.item_width);
  variant.walks_tiles = has_long_rows(step) && divide_up(vectors, shape_.item_width) >= wide_team_items;
  return variant;
}

void SparseKernels::build(detail::DeviceState& engine) {
  for (; built_steps_ < plan_.plan.step_count(); ++built_steps_) {
    const Variant variant = variant_of(built_steps_);
    if (built_.contains(variant)) continue;
    const device::ProgramHandle program = csr_program(engine, matrix_, shape_, variant);
    Built kernels{device::make_kernel(program, "multiply"), device::make_kernel(program, "add_carries")};
    if (shape_.file == File::block_gpu && !variant.walks_tiles)
      kernels.multiply_short_rows = device::make_kernel(program, "multiply_short_rows");
    built_[variant] = std::move(kernels);
  }
}

void SparseKernels::launch(std::size_t step, std::span<const cl_mem> buffers, const detail::SparseCall& call,
                           exec::Launcher& launcher) const {
  const plan::Strip& strip = plan_.strip(step);
  const Built& kernels = built_.at(variant_of(step));
  const auto windows = plan_.plan.windows(step);
  const Interval& vectors = plan_.plan.box(step)[2];
  const auto vector_count = static_cast<cl_uint>(vectors.size());
  const auto tile_count =
      static_cast<cl_uint>(windows[SparseArray::tiles].region.row_bytes / sizeof(plan::TileStart) - 1);
  const auto split_count =
      static_cast<cl_uint>(windows[SparseArray::split_rows].region.row_bytes / sizeof(plan::SplitRow));

  // The later parts of a long row add to what the earlier ones left in y.
  const bool continues_row =
      step > 0 && plan_.plan.box(step - 1)[0] == strip.rows && plan_.plan.box(step - 1)[2] == vectors;
  const ValueArgument alpha(call.alpha, matrix_.value_kind);
  const ValueArgument beta(continues_row ? 1.0 : call.beta, matrix_.value_kind);
  plan::BlockInBuffer x{};
  plan::BlockInBuffer y{};
  std::tie(x, y) = x_and_y_of(step);

  const auto multiply = [&](const device::KernelHandle& kernel, std::uint64_t team_count) {
    exec::set_arguments(
        kernel, buffers[SparseArray::row_offsets], cl_ulong{strip.nonzeros.begin},
        buffers[SparseArray::column_indices], cl_ulong{strip.x_rows.begin}, buffers[SparseArray::values],
        buffers[SparseArray::tiles], tile_count, buffers[SparseArray::carries], vector_count, alpha, beta,
        buffers[strip.gathers_x ? SparseArray::gathered_x : SparseArray::x], x.start, x.row_stride,
        x.column_stride, buffers[SparseArray::y], y.start, y.row_stride, y.column_stride);
    const std::uint64_t team_items =
        shape_.takes_blocks() ? divide_up(vector_count, shape_.item_width) : shape_.group_items;
    launcher.launch(kernel, "multiply", exec::line_of(team_count * team_items, shape_.group_items));
  };
  const bool takes_rows = kernels.multiply_short_rows() != nullptr;
  if (!takes_rows || has_long_rows(step)) multiply(kernels.multiply, tile_count);
  if (takes_rows) multiply(kernels.multiply_short_rows, strip.rows.size());
  if (split_count == 0) return;

  exec::set_arguments(kernels.add_carries, buffers[SparseArray::split_rows], split_count,
                      buffers[SparseArray::carries], vector_count, alpha, buffers[SparseArray::y], y.start,
                      y.row_stride, y.column_stride);
  launcher.launch(kernels.add_carries, "add_carries",
                  exec::line_of(std::uint64_t{split_count} * vector_count,
                                std::min<std::uint64_t>(shape_.group_items, 64)));
}

ConvertedKernel::ConvertedKernel(detail::DeviceState& engine, const detail::CsrOperand& original,
                                 const ConvertedMatrix& matrix)
    : format_(matrix.format), kind_(original.value_kind) {
  const Target& target = Tuning::of(engine).target();
  const bool is_ell = format_ == SparseFormat::sliced_ell;
  group_items_ = std::min<std::uint64_t>(std::bit_floor(target.most_group_items()), is_ell ? 64 : 1024);
  // Slots are rounded up so that similar matrices share a compilation.
  const std::string options =
      is_ell ? fmt::format("-DITEM_LOADS={}", quads_in_flight(matrix.layout))
             : fmt::format("-DGROUP_ITEMS={} -DITEM_LOADS=12 -DSLOTS={} -DHAS_PTX={:d}", group_items_,
                           round_up(std::max<std::uint64_t>(matrix.slot_count, 1), 1024),
                           engine.device.quirks.compiles_ptx);
  kernel_ = device::make_kernel(
      sparse_program(engine, original, is_ell ? sliced_ell_source : column_blocks_source, false, options),
      "multiply");
}

void ConvertedKernel::launch(const Box& box, std::span<const cl_mem> buffers, const detail::SparseCall& call,
                             exec::Launcher& launcher) const {
  using plan::ConvertedArray;
  const auto& [rows, entries, blocks] = box;
  exec::set_arguments(kernel_, buffers[ConvertedArray::blocks], buffers[ConvertedArray::indices],
                      buffers[ConvertedArray::bases], buffers[ConvertedArray::values],
                      cl_ulong{entries.begin}, cl_ulong{rows.size()}, ValueArgument(call.alpha, kind_),
                      ValueArgument(call.beta, kind_), buffers[ConvertedArray::x], buffers[ConvertedArray::y],
                      cl_ulong{call.y.storage.device != nullptr ? rows.begin : 0});
  launcher.launch(
      kernel_, "multiply",
      exec::line_of(format_ == SparseFormat::sliced_ell ? rows.size() : blocks.size() * group_items_,
                    group_items_));
}

}  // namespace clfit::ops
