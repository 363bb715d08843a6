#include "launch/device_launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <functional>

#include "base/element_type.hpp"
#include "device/banks.hpp"
#include "launch/arguments/binder.hpp"
#include "launch/arguments/numbers.hpp"
#include "launch/verify/static_bounds.hpp"
#include "model/index.hpp"
#include "plan/launch/plan.hpp"
#include "rules/arguments.hpp"

namespace clfit::launch {

DeviceLaunch::DeviceLaunch(std::shared_ptr<detail::KernelState> kernel, BoundLaunch launch)
    : kernel_(std::move(kernel)),
      device_(device_state(kernel_->engine)),
      bound_(std::move(launch)),
      kernels_(*kernel_, bound_) {
  for (ArraySource& source : bound_.sources) {
    source.binding.flags = device::usable_flags(device_.device, source.binding.flags);
    if (source.rebased_table && !windows_) windows_.emplace(bound_.spec, device_.budget);
  }
}

void DeviceLaunch::check(const plan::Plan& plan, std::vector<Finding>& warnings) const {
  if (plan.step_count() == 0) return;
  check_rebased_plan(bound_, kernel_->facts, plan, warnings);
  check_static_bounds(*kernel_, bound_, plan, warnings);
}

plan::Plan DeviceLaunch::make_plan(std::uint64_t margin_bytes) const {
  plan::LaunchSpec spec = bound_.spec;
  spec.margin_bytes = margin_bytes;
  plan::Plan plan = bound_.lockstep.empty() ? plan::plan_kernel(spec, device_.budget)
                                            : plan::plan_lockstep(spec, bound_.lockstep, device_.budget);
  for (const StepValue& value : bound_.step_values) {
    std::uint64_t largest = 0;
    for (std::size_t step = 0; step < plan.step_count(); ++step)
      largest = std::max(largest, bound_.value_in(plan.box(step), value));
    number_as(value.kind, largest, rules::describe_parameter(kernel_->facts, value.parameter));
  }
  return plan;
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
  const plan::IdBounds ids(bound_.spec, bound_.ids_of(plan.box(step)));
  const auto base = static_cast<std::uint64_t>(windows_->table_base(*source.rebased_table, ids));
  with_scalar_type(source.type.kind, [&]<class Entry>(Entry entry) {
    for (std::size_t at = 0; at < window.size(); at += sizeof entry) {
      std::memcpy(&entry, &window[at], sizeof entry);
      entry = static_cast<Entry>(static_cast<std::uint64_t>(entry) - base);
      std::memcpy(&window[at], &entry, sizeof entry);
    }
  });
}

void DeviceLaunch::write_window(std::size_t array, const Box& box, const Region& region,
                                std::span<const std::byte> window, const exec::Store& store) const {
  for_each_row(region, bound_.spec.rebased,
               [&](std::uint64_t array_offset_bytes, std::uint64_t window_offset_bytes) {
                 bound_.sources[array].write(box, array_offset_bytes,
                                             window.subspan(window_offset_bytes, region.row_bytes), store);
               });
}

std::string DeviceLaunch::unsplittable_reason(const plan::Plan& plan) const {
  if (!bound_.lockstep.empty()) return "its strips run in lockstep";
  for (std::size_t array = 0; array < bound_.sources.size(); ++array) {
    const plan::KernelArray& described = bound_.spec.arrays[array];
    if (plan::is_downloaded(described.access) && !described.on_device &&
        !bound_.sources[array].binding.fold && dimensions_used(described.window) == 0)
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

exec::PlannedJob DeviceLaunch::planned_job(const std::shared_ptr<const plan::Plan>& plan) {
  const plan::Plan& steps = *plan;
  exec::PlannedJob planned{
      .plan = steps,
      .launch_step = [this, &steps](
                         std::size_t step, std::span<const cl_mem> buffers,
                         exec::Launcher& launcher) { kernels_.launch_step(steps, step, buffers, launcher); },
      .owner = plan,
      .unsplittable_reason = unsplittable_reason(steps)};
  const DeviceInfo& info = device_.device.info;
  const std::uint64_t units = info.limits.compute_units;
  const std::uint64_t group_items = bound_.spec.local[0] * bound_.spec.local[1] * bound_.spec.local[2];
  planned.busy_weight = info.type != DeviceType::cpu ? units * std::max<std::uint64_t>(group_items, 2048)
                                                     : group_items * (units > 1 ? 4 * units : 1);
  for (std::size_t array = 0; array < bound_.sources.size(); ++array) {
    exec::Binding& binding = planned.bindings.emplace_back(bound_.sources[array].binding);
    binding.place = kernels_.placer_of(array);
    if (binding.host != nullptr) continue;
    binding.produce = [this, &steps, array](std::size_t step, std::span<std::byte> window) {
      read_window(steps, step, array, window);
    };
    binding.consume = std::bind_front(&DeviceLaunch::write_window, this, array);
  }
  return planned;
}

}  // namespace clfit::launch
