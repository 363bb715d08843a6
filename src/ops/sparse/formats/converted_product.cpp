#include "ops/sparse/formats/converted_product.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "exec/executor.hpp"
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

/// For sliced ELL: a usual row's, or as many as the registers hold.
std::uint64_t quads_in_flight(const plan::BlockLayout& layout) {
  const std::uint64_t row_quads =
      divide_up(layout.first_entries.back(), 4 * std::max<std::uint64_t>(layout.first_rows.back(), 1));
  return std::clamp<std::uint64_t>(row_quads, 1, divide_up(28, layout.value_bytes));
}

}  // namespace

ConvertedProduct::ConvertedProduct(detail::DeviceState& engine, const detail::CsrOperand& original,
                                   ConvertedMatrix matrix)
    : engine_(engine), original_(original), matrix_(std::move(matrix)) {
  const Target& target = Tuning::of(engine).target();
  const bool is_ell = is_sliced_ell();
  group_items_ = std::min<std::uint64_t>(std::bit_floor(target.most_group_items()), is_ell ? 64 : 1024);
  // Slots are rounded up so that similar matrices share a compilation.
  const std::string options =
      is_ell ? fmt::format("-DITEM_LOADS={}", quads_in_flight(matrix_.layout))
             : fmt::format("-DGROUP_ITEMS={} -DITEM_LOADS=12 -DSLOTS={} -DHAS_PTX={:d}", group_items_,
                           round_up(std::max<std::uint64_t>(matrix_.slot_count, 1), 1024),
                           engine.device.quirks.has_nvidia_compiler);
  kernel_ = device::make_kernel(
      sparse_program(engine, original, is_ell ? sliced_ell_source : column_blocks_source, false, options),
      "multiply");
}

void ConvertedProduct::discard_plan() {
  for (memory::ContentId& content : contents_)
    engine_.forget_soon(std::exchange(content, memory::new_content_id()));
  plan_.reset();
}

std::optional<Report> ConvertedProduct::multiply(const plan::SparseOperands& operands,
                                                 const detail::Storage& x, const detail::Storage& y,
                                                 const Scaling<std::complex<double>>& scaling) {
  using plan::ConvertedArray;
  if (!plan_ || operands != operands_ || plan_->needed_bytes() > engine_.budget.free_bytes()) {
    discard_plan();
    operands_ = operands;
    plan_ = plan::plan_converted(matrix_.layout, original_.columns, operands, engine_.budget);
  }
  if (!plan_) return std::nullopt;

  std::vector<exec::Binding> bindings;
  for (std::size_t array = 0; array < contents_.size(); ++array) {
    const std::uint64_t load_bytes = array == ConvertedArray::blocks   ? 8
                                     : array == ConvertedArray::values ? 4 * matrix_.layout.value_bytes
                                                                       : 16;
    bindings.push_back({.host = matrix_.data(array),
                        .content = contents_.at(array),
                        .in_place_alignment_bytes = load_bytes});
  }
  for (const detail::Storage& vector : {x, y}) {
    bindings.push_back({.host = vector.host,
                        .resident = vector.device,
                        .in_place_alignment_bytes = matrix_.layout.value_bytes});
  }
  const ValueArgument alpha(scaling.alpha, original_.value_kind);
  const ValueArgument beta(scaling.beta, original_.value_kind);
  const auto launch_step = [&](std::size_t step, std::span<const cl_mem> buffers, exec::Launcher& launcher) {
    const auto& [rows, entries, blocks] = plan_->box(step);
    exec::set_arguments(kernel_, buffers[ConvertedArray::blocks], buffers[ConvertedArray::indices],
                        buffers[ConvertedArray::bases], buffers[ConvertedArray::values],
                        cl_ulong{entries.begin}, cl_ulong{rows.size()}, alpha, beta,
                        buffers[ConvertedArray::x], buffers[ConvertedArray::y],
                        cl_ulong{operands.y.on_device ? rows.begin : 0});
    launcher.launch(
        kernel_, "multiply",
        exec::line_of(is_sliced_ell() ? rows.size() : blocks.size() * group_items_, group_items_));
  };
  Report report = exec::run_on_one_device(engine_, {*plan_, std::move(bindings), launch_step});
  report.kernel = name();
  return report;
}

}  // namespace clfit::ops
