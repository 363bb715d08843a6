// The dense kernels, and which one suits a product on a device.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "ops/tuning/tuning.hpp"
#include "plan/gemm/plan.hpp"

namespace clfit::ops {

/// One kernel file with its parameters. The kernels' own comments say what each means.
struct GemmKernelShape {
  enum class File { direct, cpu, tiled, tensor };

  File file = File::direct;
  TypeKind kind = TypeKind::f32;
  std::uint64_t tile_rows = 4;
  std::uint64_t tile_columns = 4;
  std::uint64_t tile_depth = 1;
  std::uint64_t group_items = 1;
  std::uint64_t item_rows = 0;
  std::uint64_t item_columns = 0;
  std::uint64_t lanes = 0;
  std::uint64_t stages = 0;
  /// The tiles that run together, so that they share a cache.
  std::uint64_t block_rows = 1;
  std::uint64_t block_columns = 1;
  /// False where the CPU's kernel reads A in place.
  bool packs_a = true;

  /// The name that Report::kernel gets.
  [[nodiscard]] std::string name() const;
  /// How much of the depth is packed together.
  [[nodiscard]] std::uint64_t pack_depth() const;
  /// The values that packing stores for each one of B.
  [[nodiscard]] std::uint64_t b_copies() const {
    return file == File::tensor && kind == TypeKind::f32 ? 2 : 1;
  }

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the comparison that this generates.
  auto operator<=>(const GemmKernelShape&) const = default;
};

const Tunable& gemm_cpu_tunable();
const Tunable& gemm_tiled_tunable();
const Tunable& gemm_tensor_tunable();

/// The kernels that could run the product, fastest first. The last is the direct one, which needs no scratch.
std::vector<GemmKernelShape> gemm_shapes_for(const plan::GemmSpec& spec, TypeKind kind, Tuning& tuning,
                                             bool plain_fma);

/// Whether the kernel computes the transposed product, B^T A^T. Those that pack need C to be row-major, and
/// the direct one is fastest with more rows than columns.
bool runs_transposed(const GemmKernelShape& shape, const plan::GemmSpec& spec);

plan::GemmKernelNeeds needs_of(const GemmKernelShape& shape, const plan::GemmSpec& spec,
                               const Target& target);

}  // namespace clfit::ops
