#include "ops/gemm/shape.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "base/bytes.hpp"
#include "base/element_type.hpp"
#include "ops/gemm/sample.hpp"

namespace clfit::ops {
namespace {

using GemmFile = GemmKernelShape::File;

GemmKernelShape cpu_shape(const Parameters& parameters, TypeKind kind) {
  GemmKernelShape shape{GemmFile::cpu, kind};
  shape.lanes = parameters.at("vector_bytes") / scalar_bytes(kind);
  shape.tile_rows = parameters.at("tile_rows");
  shape.tile_columns = parameters.at("tile_vectors") * shape.lanes;
  shape.tile_depth = parameters.at("tile_depth");
  shape.block_rows = divide_up(parameters.at("block_rows"), shape.tile_rows);
  shape.block_columns = divide_up(parameters.at("block_columns"), shape.tile_columns);
  return shape;
}

GemmKernelShape tiled_shape(const Parameters& parameters, TypeKind kind) {
  GemmKernelShape shape{GemmFile::tiled, kind, parameters.at("tile_rows"), parameters.at("tile_columns"),
                        parameters.at("tile_depth")};
  shape.item_rows = parameters.at("item_rows");
  shape.item_columns = parameters.at("item_columns");
  shape.group_items = shape.tile_rows / shape.item_rows * (shape.tile_columns / shape.item_columns);
  shape.block_rows = parameters.at("block_rows");
  return shape;
}

GemmKernelShape tensor_shape(const Parameters& parameters, TypeKind kind) {
  GemmKernelShape shape{GemmFile::tensor, kind, 128, parameters.at("tile_columns")};
  shape.tile_depth = shape.pack_depth();
  shape.group_items = 256;
  shape.item_rows = kind == TypeKind::f32 ? 2 : 4;
  shape.item_columns = shape.tile_rows * shape.tile_columns / shape.group_items / shape.item_rows;
  shape.stages = parameters.at("stages");
  shape.block_rows = parameters.at("block_rows");
  return shape;
}

bool cpu_suits(const Parameters& parameters, TypeKind /*kind*/, const Target& target) {
  // The sums, one row of B's tile and a value of A must fit the 32 registers that the largest CPUs have.
  return target.is_cpu() && (parameters.at("tile_rows") + 1) * parameters.at("tile_vectors") + 1 <= 32;
}

bool tiled_shape_suits(const GemmKernelShape& shape, const Target& target) {
  const std::uint64_t value_bytes = scalar_bytes(shape.kind);
  const std::uint64_t local_elements =
      std::max(2 * shape.tile_depth * (shape.tile_rows + shape.tile_columns),
               shape.pack_depth() * (std::max(shape.tile_rows, shape.tile_columns) + 2));
  const bool has_whole_zigzags =
      shape.tile_rows / shape.item_rows >= 4 && shape.tile_columns / shape.item_columns >= 8;
  const bool has_whole_loads =
      shape.tile_depth * std::min(shape.tile_rows, shape.tile_columns) >= 4 * shape.group_items;
  return has_whole_zigzags && has_whole_loads && shape.item_rows * shape.item_columns * value_bytes <= 512 &&
         shape.group_items <= target.most_group_items() &&
         local_elements * value_bytes <= target.info.limits.local_memory_bytes;
}

bool tiled_suits(const Parameters& parameters, TypeKind kind, const Target& target) {
  return !target.is_cpu() && tiled_shape_suits(tiled_shape(parameters, kind), target);
}

bool tensor_suits(const Parameters& parameters, TypeKind kind, const Target& target) {
  // The driver reports 48 KiB of local memory, but its compiler was seen to accept this much.
  constexpr std::uint64_t hopper_local_bytes = 200_KiB;
  const GemmKernelShape shape = tensor_shape(parameters, kind);
  const std::uint64_t stage_elements =
      shape.tile_depth * (shape.tile_rows + shape.tile_columns * shape.b_copies());
  return target.architecture == "sm_90" &&
         shape.stages * stage_elements * scalar_bytes(kind) <= hopper_local_bytes;
}

/// Whether the lines of the kernel's first operand are contiguous.
bool reads_along_depth(const GemmKernelShape& shape, const plan::GemmSpec& spec) {
  return (runs_transposed(shape, spec) ? spec.b.row_stride_elements : spec.a.column_stride_elements) == 1;
}

/// The same work-group on a smaller tile, for a product that would otherwise leave compute units idle.
GemmKernelShape fitted_to_gpu(GemmKernelShape shape, const plan::GemmSpec& spec, const Target& target) {
  const bool transposed = runs_transposed(shape, spec);
  const std::uint64_t rows = transposed ? spec.columns : spec.rows;
  const std::uint64_t columns = transposed ? spec.rows : spec.columns;
  const std::uint64_t tiles = divide_up(rows, shape.tile_rows) * divide_up(columns, shape.tile_columns);
  if (2 * tiles > target.info.limits.compute_units && 2 * columns > shape.tile_columns) return shape;
  GemmKernelShape smaller = shape;
  smaller.tile_columns /= 2;
  smaller.item_columns /= 2;
  if (shape.file == GemmFile::tensor) return smaller.tile_columns >= 64 ? smaller : shape;
  smaller.tile_rows /= 2;
  smaller.item_rows /= 2;
  return std::min(smaller.item_rows, smaller.item_columns) >= 4 && tiled_shape_suits(smaller, target)
             ? smaller
             : shape;
}

/// A CPU streams contiguous rows of A as fast as packed ones. With few columns, half a tile wastes less.
GemmKernelShape fitted_to_cpu(GemmKernelShape shape, const plan::GemmSpec& spec) {
  shape.packs_a = !reads_along_depth(shape, spec);
  const std::uint64_t half_columns = round_up(shape.tile_columns / 2, shape.lanes);
  if (!shape.packs_a && (runs_transposed(shape, spec) ? spec.rows : spec.columns) <= half_columns)
    shape.tile_columns = half_columns;
  return shape;
}

template <bool plain_fma>
TuningBenchmark make_gemm_benchmark(const Engine& engine, TypeKind kind, double scale) {
  // The side is a little short of a round size, so that the kernels meet partial tiles too.
  const std::size_t side = std::max<std::size_t>(std::lround(64 * std::cbrt(scale)), 2) * 64 - 4;
  const auto sample = std::make_shared<GemmSample>(GemmSample{kind, side, side, side});
  const DeviceArray<std::byte> c(engine, sample->c.bytes());
  GemmRequest request = sample->request();
  request.a.storage = detail::storage_of(DeviceArray<std::byte>(engine, sample->a.bytes()));
  request.b.storage = detail::storage_of(DeviceArray<std::byte>(engine, sample->b.bytes()));
  request.c.storage = detail::storage_of(c);
  request.options.plain_fma = plain_fma;
  const auto check = [=] {
    sample->c.take_from(c);
    return sample->is_right();
  };
  return {[=] { return multiply_dense(engine, request); }, check};
}

}  // namespace

std::string GemmKernelShape::name() const {
  if (file == File::direct) return "direct";
  const char* tensor = kind == TypeKind::f32 ? "tensor-3xtf32" : "tensor-f64";
  return fmt::format("{} {}x{}",
                     file == File::cpu     ? "cpu"
                     : file == File::tiled ? "tiled"
                                           : tensor,
                     tile_rows, tile_columns);
}

std::uint64_t GemmKernelShape::pack_depth() const {
  return file == File::cpu ? 64 : 128 / scalar_bytes(kind);
}

const Tunable& gemm_cpu_tunable() {
  static const Tunable tunable{"gemm-cpu",
                               {{"vector_bytes", {16, 32, 64}},
                                {"tile_rows", {4, 6, 8, 12, 14}},
                                {"tile_vectors", {2, 3, 4}},
                                {"tile_depth", {128, 256, 512, 1024}},
                                {"block_rows", {96, 192, 384, 768}},
                                {"block_columns", {64, 128, 256, 512}}},
                               cpu_suits,
                               make_gemm_benchmark<true>};
  return tunable;
}

const Tunable& gemm_tiled_tunable() {
  static const Tunable tunable{"gemm-tiled",
                               {{"tile_rows", {32, 64, 128, 256}},
                                {"tile_columns", {32, 64, 128, 256}},
                                {"tile_depth", {8, 16}},
                                {"item_rows", {4, 8, 16}},
                                {"item_columns", {4, 8, 16}},
                                {"block_rows", {8, 16}}},
                               tiled_suits,
                               make_gemm_benchmark<true>};
  return tunable;
}

const Tunable& gemm_tensor_tunable() {
  static const Tunable tunable{
      "gemm-tensor",
      {{"tile_columns", {64, 128}}, {"stages", {3, 4, 6}}, {"block_rows", {4, 8, 12, 16}}},
      tensor_suits,
      make_gemm_benchmark<false>};
  return tunable;
}

std::vector<GemmKernelShape> gemm_shapes_for(const plan::GemmSpec& spec, TypeKind kind, Tuning& tuning,
                                             bool plain_fma) {
  const Target& target = tuning.target();
  std::vector<GemmKernelShape> shapes;
  // Packing costs a launch and a copy of each operand, which these products would not repay.
  constexpr std::uint64_t small_terms = std::uint64_t{64} * 64 * 64;
  const bool is_thin = std::min(spec.rows, spec.columns) <= 4;
  const bool is_small =
      saturating_multiply(saturating_multiply(spec.rows, spec.columns), spec.depth) <= small_terms;
  if (!is_thin && !is_small) {
    // A shallow product is bound by writing C, and too short for the errors of TF32 to average out.
    if (!plain_fma && spec.depth >= 64) {
      if (const auto& tensor = tuning.parameters(gemm_tensor_tunable(), kind))
        shapes.push_back(fitted_to_gpu(tensor_shape(*tensor, kind), spec, target));
    }
    if (const auto& tuned =
            tuning.parameters(target.is_cpu() ? gemm_cpu_tunable() : gemm_tiled_tunable(), kind))
      shapes.push_back(target.is_cpu() ? fitted_to_cpu(cpu_shape(*tuned, kind), spec)
                                       : fitted_to_gpu(tiled_shape(*tuned, kind), spec, target));
  }
  shapes.push_back(
      {.kind = kind,
       .group_items = target.is_cpu() ? 1 : std::min<std::uint64_t>(target.most_group_items(), 64)});
  return shapes;
}

bool runs_transposed(const GemmKernelShape& shape, const plan::GemmSpec& spec) {
  return shape.file == GemmFile::direct ? spec.rows < spec.columns : spec.c.column_stride_elements != 1;
}

plan::GemmKernelNeeds needs_of(const GemmKernelShape& shape, const plan::GemmSpec& spec,
                               const Target& target) {
  const std::uint64_t units = target.info.limits.compute_units;
  if (shape.file == GemmFile::direct) {
    if (target.is_cpu())
      return {.busy_tiles = 4 * units * shape.tile_rows * shape.tile_columns, .least_part_depth = 4096};
    const std::uint64_t results = std::max<std::uint64_t>(saturating_multiply(spec.rows, spec.columns), 1);
    // One work-item adds up each result's parts, so there must not be too many. They take turns along the
    // depth, so 32 of them read whole cache lines.
    return {.busy_tiles = std::min<std::uint64_t>(4096 * units / results, 4096) * results,
            .least_parts = reads_along_depth(shape, spec) && spec.depth >= 256 ? 32U : 1U,
            .least_part_depth = spec.depth >= 256 ? 32 : unlimited};
  }
  plan::GemmKernelNeeds needs{shape.tile_rows, shape.tile_columns, target.is_cpu() ? 1 : shape.pack_depth(),
                              shape.packs_a ? spec.value_bytes : 0, spec.value_bytes * shape.b_copies()};
  // Small buffers suit a CPU, which pays for each new page. Large ones suit a GPU, which is partly idle at
  // the end of each pass.
  needs.ample_packed_bytes = target.is_cpu() ? 32_MiB : 1_GiB;
  needs.busy_tiles = shape.file == GemmFile::tensor ? units : 2 * units;
  needs.least_part_depth = 512;
  if (runs_transposed(shape, spec)) {
    std::swap(needs.tile_rows, needs.tile_columns);
    std::swap(needs.packed_a_bytes, needs.packed_b_bytes);
  }
  return needs;
}

}  // namespace clfit::ops
