#include "ops/sparse/formats/converted_kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "ops/sparse/program.hpp"
#include "ops/tuning/tuning.hpp"

namespace clfit::ops {
namespace {

constexpr std::string_view sliced_ell_source =
#include "spmv_sliced_ell.cl.inc"
    ;
constexpr std::string_view column_blocks_source =
#include "spmv_column_blocks.cl.inc"
    ;

/// How many runs of four entries a work-item of sliced ELL loads at once: those of an average row, as far as
/// registers hold them.
std::uint64_t quads_in_flight(const plan::BlockLayout& layout) {
  const std::uint64_t row_quads =
      divide_up(layout.first_entries.back(), 4 * std::max<std::uint64_t>(layout.first_rows.back(), 1));
  return std::clamp<std::uint64_t>(row_quads, 1, divide_up(28, layout.value_bytes));
}

}  // namespace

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
