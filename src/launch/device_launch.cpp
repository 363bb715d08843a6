#include "launch/device_launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/error.hpp"
#include "base/status_name.hpp"
#include "device/banks.hpp"
#include "device/transfer.hpp"
#include "exec/engine_state.hpp"
#include "launch/arguments/array_checks.hpp"
#include "launch/arguments/numbers.hpp"
#include "launch/range.hpp"
#include "launch/verify/static_bounds.hpp"
#include "model/index.hpp"
#include "plan/launch/plan.hpp"
#include "rules/arguments.hpp"
#include "rules/launch.hpp"
#include "rules/slicing.hpp"

namespace clfit::launch {
namespace {

void subtract_from_entries(TypeKind kind, std::int64_t base, std::span<std::byte> entries) {
  with_scalar_type(kind, [&]<class Entry>(Entry entry) {
    for (std::size_t at = 0; at < entries.size(); at += sizeof entry) {
      std::memcpy(&entry, &entries[at], sizeof entry);
      entry = static_cast<Entry>(static_cast<std::uint64_t>(entry) - static_cast<std::uint64_t>(base));
      std::memcpy(&entries[at], &entry, sizeof entry);
    }
  });
}

/// A task can learn how long its slice is only from an argument.
void keep_uncounted_dimensions_whole(BoundLaunch& launch) {
  plan::LaunchSpec& job = launch.job;
  for (std::size_t d = 0; d < job.dimensions && launch.lockstep.empty(); ++d) {
    if (job.is_told_extent.at(d) || job.global.at(d) < 2) continue;
    job.uncuttable.at(d) =
        fmt::format("the kernel is a task, and none of its arguments is count({}), the length of its slice",
                    dimension_names.at(d));
  }
}

}  // namespace

DeviceLaunch::DeviceLaunch(std::shared_ptr<detail::KernelState> kernel, BoundLaunch launch)
    : kernel_(std::move(kernel)), engine_(device_state(kernel_->engine)), bound_(std::move(launch)) {
  if (bound_.job.is_task) keep_uncounted_dimensions_whole(bound_);
  for (std::size_t array = 0; array < bound_.sources.size(); ++array) {
    ArraySource& source = bound_.sources[array];
    source.flags = device::usable_flags(engine_.device, source.flags);
    if (source.resident() == nullptr && !bound_.job.rebased && !source.is_per_step) add_bias(array);
    if (source.rebased_table && !windows_) windows_.emplace(bound_.job, engine_.budget);
  }
  throw_or_collect(rules::check_parameter_space(kernel_->facts, engine_.device.info.limits,
                                                biased_arrays_.size() * sizeof(cl_long)),
                   bound_.warnings);
}

std::uint64_t DeviceLaunch::pointee_bytes(std::size_t array) const {
  const ArraySource& source = bound_.sources[array];
  const ElementType& declared = kernel_->facts.parameters[source.parameter].type;
  if (declared.kind == TypeKind::opaque) return 1;
  return std::max<std::uint64_t>((declared.kind == TypeKind::record ? source.type : declared).size_bytes, 1);
}

void DeviceLaunch::add_bias(std::size_t array) {
  const std::size_t parameter = bound_.sources[array].parameter;
  plan::KernelArray& described = bound_.job.arrays[array];
  const Limits& limits = engine_.device.info.limits;
  throw_or_collect(rules::check_address_width(kernel_->facts, parameter, described.size_bytes(), limits),
                   bound_.warnings);
  biased_arrays_.push_back(array);
  const std::uint64_t element_bytes = pointee_bytes(array);
  if (limits.alignment_bytes % element_bytes == 0) return;
  // The device's alignment matters only to a kernel that reads the elements as another type.
  described.start_multiple_bytes = kernel_->facts.parameters[parameter].reinterpreted == Seen::no
                                       ? element_bytes
                                       : std::lcm(element_bytes, limits.alignment_bytes);
}

bool DeviceLaunch::can_skip_margin(std::size_t array, std::uint64_t margin_bytes) const {
  return std::ranges::count(biased_arrays_, array) > 0 && margin_bytes % pointee_bytes(array) == 0;
}

std::function<void(cl_mem)> DeviceLaunch::placer_of(std::size_t array) {
  if (!engine_.device.quirks.banks_follow_arguments) return {};
  return [this, array](cl_mem buffer) {
    set_argument(kernel_for({}), bound_.sources[array].parameter, sizeof(cl_mem), &buffer);
    device::make_resident(engine_.device, buffer);
  };
}

void DeviceLaunch::check(const plan::Plan& plan, std::vector<Finding>& warnings) const {
  throw_or_collect(check_range_end(bound_, kernel_->facts, plan), warnings);
  throw_or_collect(check_row_lengths(bound_, plan), warnings);
  if (plan.step_count() > 0) StaticBoundsCheck(*kernel_, bound_).check(plan, warnings);
}

std::vector<std::pair<const cl::Kernel*, exec::Grid>> DeviceLaunch::build(const plan::Plan& plan) {
  if (plan.step_count() == 0) return {};
  std::vector<cl_mem> device_arrays;
  for (const ArraySource& source : bound_.sources) {
    if (source.resident() != nullptr) device_arrays.push_back(source.resident());
  }
  const bool is_direct = device_arrays.size() == bound_.sources.size() && plan.step_count() == 1;
  std::vector<std::pair<const cl::Kernel*, exec::Grid>> launches;
  for (const auto& [grid, id_base] : grids_of(plan, 0)) {
    const cl::Kernel& built = kernel_for(id_base);
    if (!is_direct) break;
    set_step_arguments(built, plan, 0, device_arrays, {});
    launches.emplace_back(&built, grid);
  }
  return launches;
}

plan::Plan DeviceLaunch::make_plan(std::uint64_t margin_bytes) const {
  plan::LaunchSpec job = bound_.job;
  job.margin_bytes = margin_bytes;
  plan::Plan plan = bound_.lockstep.empty() ? plan::plan_kernel(job, engine_.budget)
                                            : plan::plan_lockstep(job, bound_.lockstep, engine_.budget);
  for (const StepValue& value : bound_.step_values) {
    std::uint64_t largest = 0;
    for (std::size_t step = 0; step < plan.step_count(); ++step)
      largest = std::max(largest, bound_.value_in(plan.box(step), value));
    number_as(value.kind, largest, rules::describe_parameter(kernel_->facts, value.parameter));
  }
  return plan;
}

const cl::Kernel& DeviceLaunch::kernel_for(const plan::Extents& id_base) {
  if (const auto known = kernels_.find(id_base); known != kernels_.end()) return known->second;
  const plan::LaunchSpec& job = bound_.job;
  cl::Program program = kernel_->program;
  if (!job.rebased) {
    std::vector<std::size_t> parameters;
    parameters.reserve(biased_arrays_.size());
    for (const std::size_t array : biased_arrays_) parameters.push_back(bound_.sources[array].parameter);
    const frontend::WholeLaunch whole{job.dimensions, job.global, job.local, job.offset, id_base};
    program = engine_.programs.from_source(
        kernel_->source->sliced_text(kernel_->facts.name, parameters, whole), kernel_->compiler_flags);
  }
  cl::Kernel built = device::make_kernel(program, kernel_->facts.name);
  for (const FixedValue& value : bound_.fixed_values) {
    set_argument(built, value.parameter, value.size_bytes,
                 value.bytes.empty() ? nullptr : value.bytes.data());
  }
  return kernels_[id_base] = std::move(built);
}

std::vector<PlacedGrid> DeviceLaunch::grids_of(const plan::Plan& plan, std::size_t step) const {
  const bool needs_one_grid =
      bound_.job.rebased && (!kernel_->facts.from_source || kernel_->facts.needs_global_size);
  return grids_for(bound_.job, bound_.lockstep.empty() ? plan.box(step) : bound_.job.ids(), needs_one_grid);
}

void DeviceLaunch::set_argument(const cl::Kernel& kernel, std::size_t parameter, std::size_t size_bytes,
                                const void* value) const {
  const cl_int status = clSetKernelArg(kernel(), static_cast<cl_uint>(parameter), size_bytes, value);
  if (status == CL_SUCCESS) return;
  constexpr std::array wrong_arguments{CL_INVALID_ARG_INDEX,  CL_INVALID_ARG_VALUE, CL_INVALID_ARG_SIZE,
                                       CL_INVALID_MEM_OBJECT, CL_INVALID_SAMPLER,   CL_INVALID_VALUE};
  if (std::ranges::find(wrong_arguments, status) == wrong_arguments.end())
    device::fail_call(status, "set " + rules::describe_parameter(kernel_->facts, parameter));
  refuse(status == CL_INVALID_ARG_SIZE ? FindingId::arg_size_mismatch : FindingId::arg_type_mismatch,
         fmt::format("the runtime does not accept these {} bytes for {}: {}.", size_bytes,
                     rules::describe_parameter(kernel_->facts, parameter), describe_status(status)),
         "where a binary does not tell its parameters' types, pass each value in exactly the type that the "
         "kernel declares.");
}

void DeviceLaunch::set_step_arguments(const cl::Kernel& kernel, const plan::Plan& plan, std::size_t step,
                                      std::span<const cl_mem> buffers,
                                      std::span<const std::uint64_t> margin_bytes) const {
  for (std::size_t array = 0; array < buffers.size(); ++array) {
    set_argument(kernel, bound_.sources[array].parameter, sizeof(cl_mem), &buffers[array]);
  }
  for (const StepValue& value : bound_.step_values) {
    const std::vector<std::byte> bytes = number_as(value.kind, bound_.value_in(plan.box(step), value), {});
    set_argument(kernel, value.parameter, bytes.size(), bytes.data());
  }
  std::size_t parameter = kernel_->facts.parameters.size();
  for (const std::size_t array : biased_arrays_) {
    const plan::Window& window = plan.windows(step)[array];
    const auto bias_bytes = static_cast<cl_long>(window.region.offset_bytes - window.lead_bytes -
                                                 (margin_bytes.empty() ? 0 : margin_bytes[array]));
    set_argument(kernel, parameter++, sizeof bias_bytes, &bias_bytes);
  }
}

void DeviceLaunch::launch_step(const plan::Plan& plan, std::size_t step, std::span<const cl_mem> buffers,
                               exec::Launcher& launcher, std::span<const std::uint64_t> margin_bytes) {
  for (const auto& [grid, id_base] : grids_of(plan, step)) {
    const cl::Kernel& built = kernel_for(id_base);
    set_step_arguments(built, plan, step, buffers, margin_bytes);
    launcher.launch(built, kernel_->facts.name, grid);
  }
}

void DeviceLaunch::read_window(const plan::Plan& plan, std::size_t step, std::size_t array,
                               std::span<std::byte> window) const {
  const ArraySource& source = bound_.sources[array];
  const Region& region = plan.windows(step)[array].region;
  for_each_row(region, plan.arrays()[array].packed,
               [&](std::uint64_t array_offset_bytes, std::uint64_t window_offset_bytes) {
                 source.read(plan.box(step), array_offset_bytes,
                             window.subspan(window_offset_bytes, region.row_bytes));
               });
  if (!source.rebased_table) return;
  const plan::IdBounds ids(bound_.job, bound_.lockstep.empty() ? plan.box(step) : bound_.job.ids());
  subtract_from_entries(source.type.kind, windows_->table_base(*source.rebased_table, ids), window);
}

void DeviceLaunch::write_window(std::size_t array, const Box& box, const Region& region,
                                std::span<const std::byte> window, const exec::Store& store) const {
  for_each_row(region, bound_.job.rebased,
               [&](std::uint64_t array_offset_bytes, std::uint64_t window_offset_bytes) {
                 bound_.sources[array].write(box, array_offset_bytes,
                                             window.subspan(window_offset_bytes, region.row_bytes), store);
               });
}

void DeviceLaunch::start_outputs() const {
  for (std::size_t array = 0; array < bound_.sources.size(); ++array) {
    const plan::KernelArray& described = bound_.job.arrays[array];
    if (const ArraySource& source = bound_.sources[array]; source.starts_at_identity)
      source.merger->fill_with_identity({source.host, described.size_bytes()});
    if (!described.on_device || described.access != plan::Access::write || described.size_bytes() == 0)
      continue;
    engine_.device.keep_order();
    device::fill(engine_.device.kernel_queue, bound_.sources[array].resident(), {0, described.size_bytes()},
                 0);
  }
}

void DeviceLaunch::clear_unreached_outputs(std::span<const Output> written) const {
  for (std::size_t array = 0; array < bound_.sources.size(); ++array) {
    const plan::KernelArray& described = bound_.job.arrays[array];
    const ArraySource& source = bound_.sources[array];
    if (described.access != plan::Access::write || described.on_device || source.is_zeroed ||
        source.is_per_step)
      continue;
    std::vector<Region> regions;
    for (const Output& output : written) {
      if (output.array == array) regions.push_back(output.region);
    }
    clear_outside(source, described, regions);
  }
}

std::string DeviceLaunch::unsplittable_reason(const plan::Plan& plan) const {
  if (!bound_.lockstep.empty()) return "its strips run in lockstep";
  for (std::size_t array = 0; array < bound_.sources.size(); ++array) {
    const plan::KernelArray& described = bound_.job.arrays[array];
    if (plan::is_downloaded(described.access) && !described.on_device && !bound_.sources[array].merger &&
        dimensions_used(described.window) == 0)
      return fmt::format("any work-item may write any element of \"{}\"", described.name);
  }
  for (const plan::Slice& slice : plan.slices()) {
    std::uint64_t items = 0;
    for (std::size_t step = slice.steps.begin; step < slice.steps.end; ++step)
      items += plan::volume_of(plan.box(step));
    if (items != slice.part.weight) return "the slices that share a window of an output form no box";
  }
  return {};
}

exec::PlannedJob DeviceLaunch::job_for(const std::shared_ptr<const plan::Plan>& plan) {
  const plan::Plan& steps = *plan;
  exec::PlannedJob job{
      .plan = steps,
      .launch_step = [this, &steps](
                         std::size_t step, std::span<const cl_mem> buffers,
                         exec::Launcher& launcher) { launch_step(steps, step, buffers, launcher); },
      .owner = plan,
      .unsplittable_reason = unsplittable_reason(steps)};
  const DeviceInfo& info = engine_.device.info;
  const std::uint64_t units = info.limits.compute_units;
  const std::uint64_t group_items = bound_.job.local[0] * bound_.job.local[1] * bound_.job.local[2];
  job.busy_weight = info.type != DeviceType::cpu ? units * std::max<std::uint64_t>(group_items, 2048)
                                                 : group_items * (units > 1 ? 4 * units : 1);
  for (std::size_t array = 0; array < bound_.sources.size(); ++array) {
    const ArraySource& source = bound_.sources[array];
    exec::Binding& binding =
        job.bindings.emplace_back(exec::Binding{.host = source.host,
                                                .resident = source.resident(),
                                                .repeated_element = source.repeated_element,
                                                .in_place_alignment_bytes = source.in_place_alignment_bytes,
                                                .skips_upload = source.skips_upload,
                                                .flags = source.flags,
                                                .place = placer_of(array)});
    if (source.merger) {
      binding.fill_with_identity = std::bind_front(&Merger::fill_with_identity, *source.merger);
      binding.fold = std::bind_front(&Merger::fold, *source.merger);
    }
    if (source.host != nullptr) continue;
    binding.produce = [this, &steps, array](std::size_t step, std::span<std::byte> window) {
      read_window(steps, step, array, window);
    };
    binding.consume = std::bind_front(&DeviceLaunch::write_window, this, array);
  }
  return job;
}

}  // namespace clfit::launch
