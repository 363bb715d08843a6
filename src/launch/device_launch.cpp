#include "launch/device_launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <functional>

#include "base/element_type.hpp"
#include "device/banks.hpp"
#include "launch/arguments/binder.hpp"
#include "launch/arguments/numbers.hpp"
#include "launch/binary/cutting.hpp"
#include "launch/paging/run_in_turn.hpp"
#include "model/index.hpp"
#include "plan/inferred/plan.hpp"
#include "plan/launch/plan.hpp"
#include "rules/arguments.hpp"

namespace clfit::launch {

DeviceLaunch::DeviceLaunch(std::shared_ptr<detail::KernelState> kernel, BoundLaunch launch,
                           const DeviceLaunch* first, bool is_verified)
    : kernel_(std::move(kernel)),
      device_(device_state(kernel_->engine)),
      bound_(std::move(launch)),
      inference_(bound_.is_inferred
                     ? std::optional<Inference>(std::in_place, *kernel_, bound_, is_verified,
                                                first != nullptr ? first->inference() : nullptr)
                     : std::nullopt),
      kernels_(*kernel_, bound_, inference()) {
  for (ArraySource& source : bound_.sources) {
    source.binding.flags = device::usable_flags(device_.device, source.binding.flags);
    if (source.rebased_table && !windows_) windows_.emplace(bound_.spec, device_.budget);
  }
}

void DeviceLaunch::keep_whole(unsigned dimensions, const std::string& reason) {
  for (std::size_t d = 0; d < 3; ++d) {
    if ((dimensions >> d & 1U) != 0) bound_.spec.uncuttable[d] = reason;
  }
}

void DeviceLaunch::check_cuts(const plan::Plan& plan) const {
  const plan::LaunchSpec& spec = bound_.spec;
  for (std::size_t step = 0; step < plan.step_count(); ++step) {
    for (std::size_t d = 0; d < spec.dimensions; ++d) {
      const Interval& ids = plan.box(step)[d];
      if (ids == spec.ids()[d] ||
          (spec.uncuttable[d].empty() && (ids.begin == 0 || ids.begin >= spec.lead_ids[d])))
        continue;
      refuse(FindingId::does_not_fit,
             fmt::format("the job was first cut under other limits, and its piece {} cannot run under these.",
                         plan::describe_box(plan, plan.box(step))),
             "leave the windows out, or use the same limits throughout.");
    }
  }
}

void DeviceLaunch::check(const plan::Plan& plan, std::vector<Finding>& warnings) {
  if (plan.step_count() == 0) return;
  if (inference_) return inference_->check_declared_windows(plan, warnings);
  check_rebased_plan(bound_, kernel_->facts, plan, warnings);
  if (kernel_->is_binary && kernel_->analysis && bound_.lockstep.empty()) {
    check_cuts(plan);
    const WindowVerdict verdict = check_windows(*kernel_, bound_, plan);
    throw_or_collect(verdict.narrow, warnings);
    bound_.is_cut_proved &= verdict.is_proved;
  }
  if (kernel_->analysis && !bound_.spec.has_inferred_windows)
    LaunchAccesses(*kernel_, bound_, plan, plan.step_count() - 1).check_for_stray_access();
}

plan::LaunchPlan DeviceLaunch::make_plan(std::uint64_t margin_bytes) const {
  if (inference_) return plan::plan_inferred(bound_.spec, inference_->spec(), device_.budget);
  plan::LaunchSpec spec = bound_.spec;
  spec.margin_bytes = margin_bytes;
  plan::Plan plan;
  try {
    plan = bound_.lockstep.empty() ? plan::plan_kernel(spec, device_.budget)
                                   : plan::plan_lockstep(spec, bound_.lockstep, device_.budget);
  } catch (const Error& error) {
    if (!spec.has_inferred_windows) throw;
    Finding refusal = error.finding();
    explain_whole_array(*kernel_, bound_, refusal);
    refuse(std::move(refusal));
  }
  for (const StepValue& value : bound_.step_values) {
    std::uint64_t largest = 0;
    for (std::size_t step = 0; step < plan.step_count(); ++step)
      largest = std::max(largest, bound_.value_in(plan.box(step), value));
    number_as(value.kind, largest, rules::describe_parameter(kernel_->facts, value.parameter));
  }
  return {std::move(plan)};
}

plan::LaunchPlan DeviceLaunch::plan_pieces(const plan::Request& request,
                                           const plan::LaunchPlan& whole) const {
  if (!bound_.lockstep.empty() ||
      (request.pieces.front().box == bound_.spec.ids() && request.most_weight == unlimited))
    return make_plan();
  if (inference_)
    return plan::plan_inferred_pieces(bound_.spec, inference_->spec(), device_.budget, request, whole);
  return {plan::plan_kernel_pieces(bound_.spec, device_.budget, request)};
}

void DeviceLaunch::read_window(const plan::Plan& plan, std::size_t step, std::size_t part,
                               std::span<std::byte> window) const {
  const ArraySource& source = bound_.sources[plan.owner_of(part)];
  const Region& region = plan.windows(step)[part].region;
  for_each_row(region, plan.arrays()[part].packed,
               [&](std::uint64_t array_offset_bytes, std::uint64_t window_offset_bytes) {
                 source.read(plan.box(step), array_offset_bytes,
                             window.subspan(window_offset_bytes, region.row_bytes));
               });
  if (!source.rebased_table) return;
  const plan::IdBounds ids(bound_.spec, bound_.ids_of(plan.box(step)));
  const auto base = static_cast<std::uint64_t>(windows_->table_base(*source.rebased_table, ids));
  if (source.subtract_base) return source.subtract_base(window, base);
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
  for_each_row(region, window.size() == region.size_bytes(),
               [&](std::uint64_t array_offset_bytes, std::uint64_t window_offset_bytes) {
                 bound_.sources[array].write(box, array_offset_bytes,
                                             window.subspan(window_offset_bytes, region.row_bytes), store);
               });
}

std::string DeviceLaunch::unsplittable_reason(const plan::LaunchPlan& planned) const {
  const plan::Plan& plan = planned.plan;
  if (!planned.unsplittable_reason.empty()) return planned.unsplittable_reason;
  if (!bound_.lockstep.empty()) return "its strips run in lockstep";
  for (std::size_t array = 0; array < bound_.sources.size(); ++array) {
    const plan::KernelArray& described = bound_.spec.arrays[array];
    // After a resume, the copy would be made of an array that is partly overwritten.
    if (bound_.sources[array].is_copied && !described.on_device)
      return fmt::format("it writes the array that it reads as \"{}\"", described.name);
    if (!inference_ && plan::is_downloaded(described.access) && !described.on_device &&
        !bound_.sources[array].is_accumulated && dimensions_used(described.window) == 0)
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

exec::Binding DeviceLaunch::binding_of(const plan::LaunchPlan& plan, std::size_t part) {
  const std::size_t array = plan.plan.owner_of(part);
  if (array >= bound_.sources.size()) return {.is_moved_by_launch = plan.plan.arrays()[part].is_paged};
  exec::Binding binding = bound_.sources[array].binding;
  binding.place = kernels_.placer_of(array);
  binding.is_moved_by_launch = inference_ && plan.placements[array].kind != plan::Placement::Kind::streamed;
  if (binding.host != nullptr || binding.resident != nullptr) return binding;
  binding.produce = [this, &plan, part](std::size_t step, std::span<std::byte> window) {
    read_window(plan.plan, step, part, window);
  };
  binding.consume = std::bind_front(&DeviceLaunch::write_window, this, array);
  return binding;
}

void DeviceLaunch::launch_step(const plan::LaunchPlan& plan, std::size_t step,
                               std::span<const cl_mem> buffers, exec::Launcher& launcher) {
  const auto is_streamed = [](const plan::Placement& placement) {
    return placement.kind == plan::Placement::Kind::streamed;
  };
  if (!inference_ || std::ranges::all_of(plan.placements, is_streamed))
    return kernels_.launch_box(plan, step, plan.plan.box(step), {buffers}, launcher);
  std::shared_ptr<void>& run = *launcher.context().run_state;
  if (!run) run = std::make_shared<RunInTurn>(*kernel_, bound_, *inference_, kernels_, plan);
  static_cast<RunInTurn*>(run.get())->run_step(step, buffers, launcher);
}

exec::PlannedJob DeviceLaunch::planned_job(const std::shared_ptr<const plan::LaunchPlan>& plan,
                                           std::vector<Finding> warnings) {
  exec::PlannedJob planned{.plan = plan->plan,
                           .launch_step = std::bind_front(&DeviceLaunch::launch_step, this, std::cref(*plan)),
                           .owner = plan,
                           .build =
                               [this, &steps = *plan, warnings = std::move(warnings)](Report& report) {
                                 report.warnings = warnings;
                                 report.guarded_arrays = kernels_.count_guarded_arrays(steps);
                                 report.paged_arrays = std::ranges::count(
                                     steps.placements, plan::Placement::Kind::paged, &plan::Placement::kind);
                                 kernels_.build(steps);
                               },
                           .unsplittable_reason = unsplittable_reason(*plan)};
  if (!bound_.lockstep.empty())
    planned.unsplittable_fix =
        "divide the data yourself, as into blocks of a matrix's rows, and run a job for each.";
  const DeviceInfo& info = device_.device.info;
  const std::uint64_t units = info.limits.compute_units;
  const std::uint64_t group_items = bound_.spec.local[0] * bound_.spec.local[1] * bound_.spec.local[2];
  planned.busy_weight = info.type != DeviceType::cpu ? units * std::max<std::uint64_t>(group_items, 2048)
                                                     : group_items * (units > 1 ? 4 * units : 1);
  planned.bindings.reserve(plan->plan.arrays().size());
  for (std::size_t part = 0; part < plan->plan.arrays().size(); ++part)
    planned.bindings.push_back(binding_of(*plan, part));
  return planned;
}

}  // namespace clfit::launch
