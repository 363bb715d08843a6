#include "launch/step_kernels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "base/error.hpp"
#include "base/opencl_names.hpp"
#include "device/banks.hpp"
#include "launch/arguments/numbers.hpp"
#include "rules/arguments.hpp"
#include "rules/launch.hpp"
#include "rules/slicing.hpp"

namespace clfit::launch {
namespace {

/// A grid's extent along one dimension.
struct Stretch {
  std::uint64_t first_id;
  std::uint64_t items;
  std::uint64_t local_items;
  std::uint64_t id_base = 0;
};

/// Chooses a local size for `items` work-items that are not whole groups. Each new size costs a compilation,
/// so it is a power of two, except at the end of the range, which occurs only once.
std::uint64_t odd_local_items(std::uint64_t items, std::uint64_t local_items, bool ends_range) {
  if (!ends_range) return std::gcd(items, std::bit_floor(local_items));
  while (items % local_items != 0) --local_items;
  return local_items;
}

std::vector<Stretch> stretches_of(const plan::LaunchSpec& spec, std::size_t d, const Interval& ids,
                                  bool needs_one_grid) {
  const std::uint64_t local_items = spec.local[d];
  const std::uint64_t range_end = spec.offset[d] + spec.global[d];
  const std::uint64_t first_id = spec.rebased ? 0 : ids.begin;
  const std::uint64_t rest_items = ids.size() % local_items;
  if (needs_one_grid) {
    return {{first_id, ids.size(),
             rest_items == 0 ? local_items : odd_local_items(ids.size(), local_items, ids.end == range_end)}};
  }
  constexpr std::uint64_t block_ids = std::uint64_t{1} << 30U;
  const bool has_large_ids = !spec.rebased && range_end > 2 * block_ids;
  const auto base_of = [&](std::uint64_t id) { return has_large_ids ? round_down(id, block_ids) : 0; };
  std::vector<Stretch> stretches;
  const std::uint64_t rest_id = first_id + ids.size() - rest_items;
  for (std::uint64_t id = first_id; id < rest_id; id += stretches.back().items) {
    const std::uint64_t most_items = has_large_ids ? round_down(block_ids, local_items) : unlimited;
    stretches.push_back({id, std::min(rest_id - id, most_items), local_items, base_of(id)});
  }
  if (rest_items > 0) {
    stretches.push_back({rest_id, rest_items, odd_local_items(rest_items, local_items, ids.end == range_end),
                         base_of(rest_id)});
  }
  return stretches;
}

}  // namespace

StepKernels::StepKernels(const detail::KernelState& kernel, BoundLaunch& launch)
    : kernel_(kernel), device_(device_state(kernel.engine)), bound_(launch) {
  for (std::size_t array = 0; array < bound_.sources.size(); ++array) {
    const ArraySource& source = bound_.sources[array];
    if (source.binding.resident == nullptr && !bound_.spec.rebased && !source.is_per_step) add_bias(array);
  }
  bound_.report(rules::check_parameter_space(kernel_.facts, device_.device.info.limits,
                                             biased_arrays_.size() * sizeof(cl_long)));
}

std::uint64_t StepKernels::pointee_bytes(std::size_t array) const {
  const ArraySource& source = bound_.sources[array];
  const ElementType& declared = kernel_.facts.parameters[source.parameter].type;
  if (declared.kind == TypeKind::opaque) return 1;
  return std::max<std::uint64_t>((declared.kind == TypeKind::record ? source.type : declared).size_bytes, 1);
}

void StepKernels::add_bias(std::size_t array) {
  const std::size_t parameter = bound_.sources[array].parameter;
  plan::KernelArray& described = bound_.spec.arrays[array];
  const Limits& limits = device_.device.info.limits;
  bound_.report(rules::check_address_width(kernel_.facts, parameter, described.size_bytes(), limits));
  biased_arrays_.push_back(array);
  const std::uint64_t element_bytes = pointee_bytes(array);
  if (limits.alignment_bytes % element_bytes == 0) return;
  // The device's alignment matters only to a kernel that reads the elements as another type.
  described.start_multiple_bytes = kernel_.facts.parameters[parameter].reinterpreted == Seen::no
                                       ? element_bytes
                                       : std::lcm(element_bytes, limits.alignment_bytes);
}

bool StepKernels::can_skip_margin(std::size_t array, std::uint64_t margin_bytes) const {
  return std::ranges::count(biased_arrays_, array) > 0 && margin_bytes % pointee_bytes(array) == 0;
}

std::function<void(cl_mem)> StepKernels::placer_of(std::size_t array) {
  if (!device_.device.quirks.banks_follow_arguments) return {};
  return [this, array](cl_mem buffer) {
    set_argument(kernel_for({}), bound_.sources[array].parameter, sizeof(cl_mem), &buffer);
    device::make_resident(device_.device, buffer);
  };
}

void StepKernels::build(const plan::Plan& plan) {
  if (plan.step_count() == 0) return;
  for (const PlacedGrid& placed : grids_of(plan, 0)) kernel_for(placed.id_base);
}

bool StepKernels::prepare_direct(const plan::Plan& plan) {
  std::vector<cl_mem> device_arrays;
  for (const ArraySource& source : bound_.sources) {
    if (source.binding.resident != nullptr) device_arrays.push_back(source.binding.resident);
  }
  if (device_arrays.size() != bound_.sources.size() || plan.step_count() != 1) return false;
  direct_launches_.clear();
  for (const auto& [grid, id_base] : grids_of(plan, 0)) {
    const device::KernelHandle& built = kernel_for(id_base);
    set_step_arguments(built, plan, 0, device_arrays, {});
    direct_launches_.emplace_back(&built, grid);
  }
  has_direct_values_ = true;
  return true;
}

device::EventHandle StepKernels::enqueue_direct(const plan::Plan& plan) {
  if (!has_direct_values_) prepare_direct(plan);
  device::EventHandle event;
  for (const auto& [built, grid] : direct_launches_)
    event = exec::enqueue_kernel(device_.device, *built, kernel_.facts.name, grid);
  return event;
}

const device::KernelHandle& StepKernels::kernel_for(const plan::Extents& id_base) {
  if (const auto known = kernels_.find(id_base); known != kernels_.end()) return known->second;
  const plan::LaunchSpec& spec = bound_.spec;
  device::ProgramHandle program = kernel_.program;
  if (!spec.rebased) {
    std::vector<std::size_t> parameters;
    parameters.reserve(biased_arrays_.size());
    for (const std::size_t array : biased_arrays_) parameters.push_back(bound_.sources[array].parameter);
    const frontend::WholeLaunch whole{spec.dimensions, spec.global, spec.local, spec.offset, id_base};
    program = device_.programs.from_source(kernel_.source->sliced_text(kernel_.facts.name, parameters, whole),
                                           kernel_.compiler_flags);
  }
  device::KernelHandle built = device::make_kernel(program, kernel_.facts.name);
  for (const FixedValue& value : bound_.fixed_values) {
    set_argument(built, value.parameter, value.size_bytes,
                 value.bytes.empty() ? nullptr : value.bytes.data());
  }
  return kernels_[id_base] = std::move(built);
}

std::vector<PlacedGrid> StepKernels::grids_of(const plan::Plan& plan, std::size_t step) const {
  const plan::LaunchSpec& spec = bound_.spec;
  const Box ids = bound_.ids_of(plan.box(step));
  const bool needs_one_grid = spec.rebased && (!kernel_.facts.from_source || kernel_.facts.needs_global_size);
  if (spec.is_task) return {{{.local = {1, 1, 1}}}};
  std::vector<PlacedGrid> grids{{{.dimensions = static_cast<cl_uint>(spec.dimensions)}}};
  for (std::size_t d = 0; d < spec.dimensions; ++d) {
    std::vector<PlacedGrid> longer;
    for (const Stretch& stretch : stretches_of(spec, d, ids[d], needs_one_grid)) {
      for (PlacedGrid placed : grids) {
        placed.grid.global[d] = stretch.items;
        placed.grid.local[d] = stretch.local_items;
        placed.grid.offset[d] = stretch.first_id - stretch.id_base;
        placed.id_base[d] = stretch.id_base;
        longer.push_back(placed);
      }
    }
    grids = std::move(longer);
  }
  return grids;
}

void StepKernels::set_argument(const device::KernelHandle& kernel, std::size_t parameter,
                               std::size_t size_bytes, const void* value) const {
  const cl_int status = device::set_argument(kernel(), static_cast<cl_uint>(parameter), size_bytes, value);
  if (status == CL_SUCCESS) return;
  constexpr std::array wrong_arguments{CL_INVALID_ARG_INDEX,  CL_INVALID_ARG_VALUE, CL_INVALID_ARG_SIZE,
                                       CL_INVALID_MEM_OBJECT, CL_INVALID_SAMPLER,   CL_INVALID_VALUE};
  if (std::ranges::find(wrong_arguments, status) == wrong_arguments.end())
    device::fail_call(status, "set " + rules::describe_parameter(kernel_.facts, parameter));
  refuse(status == CL_INVALID_ARG_SIZE ? FindingId::arg_size_mismatch : FindingId::arg_type_mismatch,
         fmt::format("the runtime does not accept these {} bytes for {}: {}.", size_bytes,
                     rules::describe_parameter(kernel_.facts, parameter), describe_status(status)),
         "where a binary does not tell its parameters' types, pass each value in exactly the type that the "
         "kernel declares.");
}

void StepKernels::set_step_arguments(const device::KernelHandle& kernel, const plan::Plan& plan,
                                     std::size_t step, std::span<const cl_mem> buffers,
                                     std::span<const std::uint64_t> margin_bytes) const {
  for (std::size_t array = 0; array < buffers.size(); ++array) {
    set_argument(kernel, bound_.sources[array].parameter, sizeof(cl_mem), &buffers[array]);
  }
  for (const StepValue& value : bound_.step_values) {
    const std::vector<std::byte> bytes = number_as(value.kind, bound_.value_in(plan.box(step), value), {});
    set_argument(kernel, value.parameter, bytes.size(), bytes.data());
  }
  std::size_t parameter = kernel_.facts.parameters.size();
  for (const std::size_t array : biased_arrays_) {
    const plan::Window& window = plan.windows(step)[array];
    const auto bias_bytes = static_cast<cl_long>(window.region.offset_bytes - window.lead_bytes -
                                                 (margin_bytes.empty() ? 0 : margin_bytes[array]));
    set_argument(kernel, parameter++, sizeof bias_bytes, &bias_bytes);
  }
}

void StepKernels::launch_step(const plan::Plan& plan, std::size_t step, std::span<const cl_mem> buffers,
                              exec::Launcher& launcher, std::span<const std::uint64_t> margin_bytes) {
  has_direct_values_ = has_direct_values_ && bound_.step_values.empty();
  for (const auto& [grid, id_base] : grids_of(plan, step)) {
    const device::KernelHandle& built = kernel_for(id_base);
    set_step_arguments(built, plan, step, buffers, margin_bytes);
    launcher.launch(built, kernel_.facts.name, grid);
  }
}

}  // namespace clfit::launch
