#include "ops/gemm/kernels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.hpp"
#include "ops/arguments.hpp"

namespace clfit::ops {

/// The product that one launch works on. It is laid out as Pass in gemm_common.cl.
struct GemmPass {
  plan::BlockInBuffer a;
  plan::BlockInBuffer b;  ///< It is transposed, so its rows are the columns of B.
  plan::BlockInBuffer c;
  cl_uint rows;
  cl_uint columns;
  cl_uint depth;
  cl_uint packed_depth;
  cl_uint part_count;
  cl_uint part_depth;
  cl_uint block_rows;
  cl_uint block_columns;
};

namespace {

using plan::GemmArray;
using KernelFile = GemmKernelShape::File;

constexpr std::string_view gemm_common_source =
#include "gemm_common.cl.inc"
    ;
constexpr std::string_view gemm_direct_source =
#include "gemm_direct.cl.inc"
    ;
constexpr std::string_view gemm_cpu_source =
#include "gemm_cpu.cl.inc"
    ;
constexpr std::string_view gemm_gpu_common_source =
#include "gemm_gpu_common.cl.inc"
    ;
constexpr std::string_view gemm_tiled_source =
#include "gemm_tiled.cl.inc"
    ;
constexpr std::string_view gemm_hopper_source =
#include "gemm_hopper.cl.inc"
    ;
constexpr std::string_view gemm_tensor_f32_source =
#include "gemm_tensor_f32.cl.inc"
    ;
constexpr std::string_view gemm_tensor_f64_source =
#include "gemm_tensor_f64.cl.inc"
    ;

/// A work-item of the CPU's kernel packs at least this many lines.
constexpr std::uint64_t cpu_pack_lines = 1024;

std::string gemm_source(const GemmKernelShape& shape) {
  std::string source(gemm_common_source);
  if (shape.file == KernelFile::direct) return source.append(gemm_direct_source);
  if (shape.file == KernelFile::cpu) return source.append(gemm_cpu_source);
  source.append(gemm_gpu_common_source);
  if (shape.file == KernelFile::tiled) return source.append(gemm_tiled_source);
  return source.append(gemm_hopper_source)
      .append(shape.kind == TypeKind::f32 ? gemm_tensor_f32_source : gemm_tensor_f64_source);
}

std::string gemm_build_options(const GemmKernelShape& shape, const Target& target) {
  // Compilers print their warnings to the terminal, which a library must not.
  const std::string common = fmt::format("-w -DREAL={}", shape.kind == TypeKind::f32 ? "float" : "double");
  if (shape.file == KernelFile::direct)
    return fmt::format("{} -DINTERLEAVED_PARTS={:d}", common, !target.is_cpu());
  const std::string tile =
      fmt::format("{} -DTILE_ROWS={} -DTILE_COLUMNS={} -DTILE_DEPTH={} -DPACK_DEPTH={}", common,
                  shape.tile_rows, shape.tile_columns, shape.tile_depth, shape.pack_depth());
  if (shape.file == KernelFile::cpu)
    return fmt::format("{} -DLANES={} -DPACK_LINES={} -DPACKS_A={:d}", tile, shape.lanes, cpu_pack_lines,
                       shape.packs_a);
  return fmt::format(
      "{} -DGROUP_ITEMS={} -DITEM_ROWS={} -DITEM_COLUMNS={} -DRUN_WIDTH={} -DB_COPIES={} -DSTAGES={}", tile,
      shape.group_items, shape.item_rows, shape.item_columns, shape.file == KernelFile::tiled ? 4 : 2,
      shape.b_copies(), shape.stages);
}

/// NVIDIA's compiler targets sm_90, which lacks the wgmma instructions, but its driver also loads PTX for
/// sm_90a. So the kernel holds them as comments, and this makes them code in the compiler's output.
device::ProgramHandle retargeted_to_sm_90a(detail::DeviceState& engine,
                                           const device::ProgramHandle& program) {
  constexpr std::string_view marker = "//sm_90a ";
  constexpr std::string_view old_target = ".target sm_90";
  std::string ptx = device::binary_of(program, engine.device.id);
  const std::size_t target = ptx.find(old_target);
  if (target == std::string::npos || ptx.find(marker) == std::string::npos)
    refuse(FindingId::invalid_binary, "the compiler's output is not the PTX for sm_90 that was expected.",
           "");
  if (ptx[target + old_target.size()] != 'a') ptx.insert(target + old_target.size(), "a");
  for (std::size_t at = 0; (at = ptx.find(marker, at)) != std::string::npos;) ptx.erase(at, marker.size());
  return engine.programs.from_binary(ptx);
}

plan::BlockInBuffer flipped(const plan::BlockInBuffer& block) {
  return {block.start, block.column_stride, block.row_stride};
}

void choose_blocks(const GemmKernelShape& shape, std::uint64_t compute_units, GemmPass& pass) {
  pass.block_rows = shape.block_rows;
  pass.block_columns = shape.block_columns;
  if (shape.file != KernelFile::cpu) return;
  // A block is a work-item, so the cores finish together only if there are many, and of one size.
  const std::uint64_t tiles_down = divide_up(pass.rows, shape.tile_rows);
  const std::uint64_t tiles_across = divide_up(pass.columns, shape.tile_columns);
  std::uint64_t blocks_down = divide_up(tiles_down, shape.block_rows);
  std::uint64_t blocks_across = divide_up(tiles_across, shape.block_columns);
  const std::uint64_t busy_blocks = divide_up(8 * compute_units, pass.part_count);
  blocks_down = std::clamp(divide_up(busy_blocks, blocks_across), blocks_down, tiles_down);
  blocks_across = std::clamp(divide_up(busy_blocks, blocks_down), blocks_across, tiles_across);
  pass.block_rows = divide_up(tiles_down, blocks_down);
  pass.block_columns = divide_up(tiles_across, blocks_across);
}

exec::Grid pack_grid(const GemmKernelShape& shape, const GemmPass& pass) {
  const auto panels = [&](std::uint64_t lines, std::uint64_t tile_lines) {
    return divide_up(lines,
                     shape.file == KernelFile::cpu ? round_up(cpu_pack_lines, tile_lines) : tile_lines);
  };
  const std::uint64_t groups =
      ((shape.packs_a ? panels(pass.rows, shape.tile_rows) : 0) + panels(pass.columns, shape.tile_columns)) *
      divide_up(pass.depth, shape.pack_depth());
  return exec::line_of(groups * shape.group_items, shape.group_items);
}

exec::Grid multiply_grid(const GemmKernelShape& shape, const GemmPass& pass) {
  const bool by_blocks = shape.file == KernelFile::cpu;
  const std::uint64_t shares =
      divide_up(pass.rows, shape.tile_rows * (by_blocks ? pass.block_rows : 1)) *
      divide_up(pass.columns, shape.tile_columns * (by_blocks ? pass.block_columns : 1)) * pass.part_count;
  return exec::line_of(shares * (shape.file == KernelFile::direct ? 1 : shape.group_items),
                       shape.group_items);
}

}  // namespace

GemmKernels::GemmKernels(detail::DeviceState& engine, const GemmKernelShape& shape, const Target& target)
    : shape_(shape), target_(target) {
  device::ProgramHandle program =
      engine.programs.from_source(gemm_source(shape), gemm_build_options(shape, target));
  if (shape.file == KernelFile::tensor && shape.kind == TypeKind::f32)
    program = retargeted_to_sm_90a(engine, program);
  if (shape.file != KernelFile::direct) pack_ = device::make_kernel(program, "pack");
  multiply_ = device::make_kernel(program, "multiply");
  add_parts_ = device::make_kernel(program, "add_parts");
}

void GemmKernels::launch(const plan::GemmSpec& spec, const plan::GemmPlan& gemm, std::size_t step,
                         std::span<const cl_mem> buffers, GemmFactors factors,
                         exec::Launcher& launcher) const {
  const auto& [rows, columns, depth] = gemm.plan.box(step);
  GemmPass pass{plan::block_in_buffer(spec.a, rows, depth),
                flipped(plan::block_in_buffer(spec.b, depth, columns)),
                plan::block_in_buffer(spec.c, rows, columns), static_cast<cl_uint>(rows.size()),
                static_cast<cl_uint>(columns.size())};
  std::array<cl_mem, GemmArray::count> own_buffers{};
  std::ranges::copy(buffers, own_buffers.begin());
  if (runs_transposed(shape_, spec)) {
    pass = {pass.b, pass.a, flipped(pass.c), pass.columns, pass.rows};
    std::swap(own_buffers[GemmArray::a], own_buffers[GemmArray::b]);
    std::swap(own_buffers[GemmArray::packed_a], own_buffers[GemmArray::packed_b]);
  }

  if (!gemm.starts_slice(step)) factors.beta = 1;
  const std::uint64_t multiple = spec.kernel.depth_multiple;
  std::uint64_t depth_left = depth.size();
  do {
    pass.depth = std::min(depth_left, gemm.tiling.pass_depth);
    pass.packed_depth = round_up(pass.depth, multiple);
    pass.part_depth = std::max(round_up(divide_up(pass.depth, gemm.tiling.parts), multiple), multiple);
    pass.part_count = std::max<cl_uint>(divide_up(pass.depth, pass.part_depth), 1);
    launch_pass(pass, own_buffers, factors, launcher);
    pass.a.start += pass.depth * pass.a.column_stride;
    pass.b.start += pass.depth * pass.b.column_stride;
    factors.beta = 1;
    depth_left -= pass.depth;
  } while (depth_left > 0);
}

void GemmKernels::launch_pass(GemmPass pass, std::span<const cl_mem> buffers, GemmFactors factors,
                              exec::Launcher& launcher) const {
  const auto set = [&](const device::KernelHandle& kernel, const GemmPass& described, GemmFactors applied,
                       auto... arrays) {
    exec::set_arguments(kernel, described, ValueArgument(applied.alpha, shape_.kind),
                        ValueArgument(applied.beta, shape_.kind), buffers[arrays]...);
  };
  choose_blocks(shape_, target_.info.limits.compute_units, pass);
  const bool has_parts = pass.part_count > 1;
  GemmPass summing = pass;
  if (has_parts) summing.c = {0, pass.columns, 1};
  const auto sum_with = [&](const device::KernelHandle& kernel, std::string_view name,
                            const exec::Grid& grid) {
    set(kernel, summing, has_parts ? GemmFactors{} : factors, GemmArray::a, GemmArray::b, GemmArray::packed_a,
        GemmArray::packed_b, has_parts ? GemmArray::parts : GemmArray::c);
    launcher.launch(kernel, name, grid);
  };
  if (pack_() != nullptr) sum_with(pack_, "pack", pack_grid(shape_, pass));
  sum_with(multiply_, "multiply", multiply_grid(shape_, pass));
  if (!has_parts) return;
  set(add_parts_, pass, factors, GemmArray::parts, GemmArray::c);
  launcher.launch(add_parts_, "add_parts",
                  exec::line_of(std::uint64_t{pass.rows} * pass.columns,
                                std::min<std::uint64_t>(target_.most_group_items(), 64)));
}

}  // namespace clfit::ops
