#include "launch/prepared_launch.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "device/transfer.hpp"
#include "exec/executor.hpp"
#include "exec/first_device.hpp"
#include "launch/arguments/binder.hpp"
#include "model/index.hpp"
#include "plan/launch/plan.hpp"
#include "rules/arguments.hpp"

namespace clfit::detail {
namespace {

std::uint64_t hash_of_table(const OffsetTable& table) {
  return hash_of({table.data, table.size * scalar_bytes(table.kind)});
}

/// Writes zeros to the parts of an output that lie in none of `regions`, which do not overlap.
void clear_outside(const launch::ArraySource& source, const plan::KernelArray& array,
                   std::span<const Region> regions) {
  const std::uint64_t size_bytes = array.size_bytes();
  std::uint64_t covered_bytes = 0;
  for (const Region& region : regions) covered_bytes += region.size_bytes();
  if (covered_bytes == size_bytes) return;
  std::vector<Interval> covered{{size_bytes, size_bytes}};
  for (const Region& region : regions) {
    for_each_row(region, false, [&](std::uint64_t offset_bytes, std::uint64_t) {
      covered.push_back({offset_bytes, offset_bytes + region.row_bytes});
    });
  }
  std::ranges::sort(covered, {}, &Interval::begin);
  const std::vector<std::byte> zeros(round_up(std::min(size_bytes, 64_KiB), array.element_bytes));
  std::uint64_t offset_bytes = 0;
  for (const Interval& next : covered) {
    for (; offset_bytes < next.begin; offset_bytes += zeros.size()) {
      source.write({}, offset_bytes,
                   std::span(zeros).first(std::min(zeros.size(), next.begin - offset_bytes)),
                   exec::store_in_memory);
    }
    offset_bytes = next.end;
  }
}

}  // namespace

PreparedLaunch::PreparedLaunch(const std::shared_ptr<KernelState>& kernel, Range range,
                               std::vector<ArgumentData> arguments)
    : kernel_(kernel),
      range_(std::move(range)),
      arguments_(std::move(arguments)),
      launches_(kernel->engine.device_count()) {
  for (const ArgumentData& argument : arguments_) {
    for_each_term(argument.window, [&](const Term& term) {
      if (term.kind == Term::Kind::entry && std::ranges::count(tables_, term.table, &HashedTable::table) == 0)
        tables_.push_back({term.table, hash_of_table(term.table)});
    });
  }
  launch::BoundLaunch bound = launch::bind_arguments(*kernel, range_, arguments_);
  for (const std::size_t array : bound.copied_inputs) give_copy(bound, array);
  DeviceState& device = device_state(engine());
  const std::lock_guard lock(device.mutex);
  const auto launch = launches_.front() = std::make_shared<launch::DeviceLaunch>(kernel, std::move(bound));
  whole_plan_ = std::make_shared<plan::Plan>(launch->make_plan(0));
  warnings_ = launch->bound().warnings;
  launch->check(*whole_plan_, warnings_);
  // A kernel that does not build, or an argument that the runtime rejects, should show before any launch.
  exec::within_timeout(engine(), "build the kernel for its slices",
                       [launch, plan = whole_plan_] { launch->kernels().build(*plan); });
  // Only the executor watches the time, or would notice a failed launch that the driver hides.
  is_direct_ = launch->kernels().prepare_direct(*whole_plan_) && exec::needs_no_supervisor(engine()) &&
               !device.options.stop.stop_possible() && !device.device.quirks.hides_failed_launches;
}

bool PreparedLaunch::has_same_tables() const {
  return std::ranges::all_of(
      tables_, [](const HashedTable& known) { return hash_of_table(known.table) == known.hash; });
}

void PreparedLaunch::give_copy(launch::BoundLaunch& bound, std::size_t array) {
  launch::ArraySource& source = bound.sources[array];
  try {
    input_copies_.push_back(
        {source.binding.resident, {kernel_->engine, bound.spec.arrays[array].size_bytes(), nullptr}});
  } catch (const Error& error) {
    if (error.finding().id != FindingId::does_not_fit) throw;
    refuse(FindingId::aliased_arrays,
           fmt::format("{} is a device array that the kernel also writes, and a copy to read does not fit.",
                       rules::describe_parameter(kernel_->facts, source.parameter)),
           "if each work-item reads only what it replaces, say so with one window for both, as in(a, x) and "
           "out(a, x); else write to a separate array.");
  }
  source.binding.resident = input_copies_.back().copy.handle();
}

void PreparedLaunch::start_arrays() const {
  const device::Device& opened = device_state(kernel_->engine).device;
  for (const auto& [original, copy] : input_copies_) {
    opened.keep_order();
    device::copy_on_device(opened.kernel_queue, original, {0, copy.size_bytes()}, copy.handle(), 0);
  }
  const launch::BoundLaunch& bound = on_first_device().bound();
  for (std::size_t array = 0; array < bound.sources.size(); ++array) {
    const plan::KernelArray& described = bound.spec.arrays[array];
    const launch::ArraySource& source = bound.sources[array];
    if (source.binding.fill_with_identity && !source.argument->is_read())
      source.binding.fill_with_identity({source.binding.host, described.size_bytes()});
    if (!described.on_device || described.access != plan::Access::write || described.size_bytes() == 0)
      continue;
    opened.keep_order();
    device::fill_with_zeros(opened.kernel_queue, source.binding.resident, {0, described.size_bytes()});
  }
}

void PreparedLaunch::open(const Engine& device) {
  if (engine_state(device).device_index > 0) kernel_->on_device(device);
}

std::vector<Finding> PreparedLaunch::check_further_plan(const launch::DeviceLaunch& launch,
                                                        const plan::Plan& plan) const {
  std::vector<Finding> found;
  launch.check(plan, found);
  std::erase_if(found, [&](const Finding& warning) {
    return std::ranges::count(warnings_, warning.id, &Finding::id) > 0;
  });
  // The caller was shown a plan that gives other results than this one would.
  for (Finding& warning : found) {
    if (warning.id != FindingId::rebased_whole_array) continue;
    warning.severity = Severity::error;
    refuse(std::move(warning));
  }
  return found;
}

void PreparedLaunch::fit_whole_plan() {
  if (whole_plan_->needed_bytes() <= device_state(engine()).budget.free_bytes()) return;
  auto smaller = std::make_shared<plan::Plan>(on_first_device().make_plan(0));
  check_further_plan(on_first_device(), *smaller);
  whole_plan_ = std::move(smaller);
}

exec::PlannedJob PreparedLaunch::plan(const Engine& device, const plan::Request& request) {
  DeviceState& state = device_state(device);
  std::shared_ptr<launch::DeviceLaunch>& launch = launches_[engine_state(device).device_index];
  if (!launch) {
    const std::shared_ptr<KernelState> built = kernel_->on_device(device);
    launch =
        std::make_shared<launch::DeviceLaunch>(built, launch::bind_arguments(*built, range_, arguments_));
  }
  if (request.pieces.empty()) {
    fit_whole_plan();
    return launch->planned_job(whole_plan_);
  }
  const launch::BoundLaunch& bound = launch->bound();
  const bool is_whole = !bound.lockstep.empty() ||
                        (request.pieces.front().box == bound.spec.ids() && request.most_weight == unlimited);
  const auto plan = std::make_shared<plan::Plan>(
      is_whole ? launch->make_plan(0) : plan::plan_kernel_pieces(bound.spec, state.budget, request));
  exec::PlannedJob planned = launch->planned_job(plan);
  planned.build = [&own = *launch, plan, warnings = check_further_plan(*launch, *plan)](Report& report) {
    report.warnings = warnings;
    own.kernels().build(*plan);
  };
  return planned;
}

void PreparedLaunch::begin(const exec::JobContext& context) {
  const launch::BoundLaunch& bound = on_first_device().bound();
  for (std::size_t array = 0; array < bound.sources.size(); ++array) {
    const launch::ArraySource& source = bound.sources[array];
    if (source.binding.resident != nullptr && context.coordinator && context.coordinator->is_resumable()) {
      refuse(FindingId::usage,
             "a job that is to resume was given a device array, which no journal can describe.",
             {"pass host arrays, or leave out {}.", {{Option::resume}}});
    }
    if (!source.binding.fold || !source.argument->is_read() || !context.is_output_file(source.binding.host))
      continue;
    // A merged file's old values are folded in last, so that small terms are not rounded away against them.
    const std::span file(source.binding.host, bound.spec.arrays[array].size_bytes());
    merged_inputs_[array].assign(file.begin(), file.end());
    source.binding.fill_with_identity(file);
  }
  const std::lock_guard lock(device_state(engine()).mutex);
  // A job that no longer fits is refused before any output is cleared.
  fit_whole_plan();
  start_arrays();
}

void PreparedLaunch::conclude(const exec::JobContext& context, std::span<const Output> written) {
  const launch::BoundLaunch& bound = on_first_device().bound();
  // The windows of a host output are cleared on the device, which leaves what lay in none of them.
  for (std::size_t array = 0; array < bound.sources.size(); ++array) {
    const plan::KernelArray& described = bound.spec.arrays[array];
    const launch::ArraySource& source = bound.sources[array];
    if (described.access != plan::Access::write || described.on_device || source.is_per_step ||
        described.size_bytes() == 0 || context.is_output_file(source.argument->storage.front().host))
      continue;
    std::vector<Region> regions;
    for (const Output& output : written) {
      if (output.array == array) regions.push_back(output.region);
    }
    clear_outside(source, described, regions);
  }
  for (const auto& [array, input] : merged_inputs_) {
    const exec::Binding& binding = bound.sources[array].binding;
    if (context.is_output_file(binding.host)) binding.fold(input.data(), {binding.host, input.size()});
  }
}

Event PreparedLaunch::enqueue_direct() {
  // Nothing here waits if the device is free, so an event's callback may enqueue the next launch.
  std::unique_lock lock(device_state(engine()).mutex, std::try_to_lock);
  if (!lock) lock.lock();
  start_arrays();
  device::EventHandle event = on_first_device().kernels().enqueue_direct(*whole_plan_);
  return Event(std::exchange(event(), nullptr));
}

void LaunchJob::begin(const exec::JobContext& context) {
  if (!prepared_->has_same_tables()) {
    refuse(FindingId::usage, "an offset table has changed since this job was planned.",
           "get a new job from the launch, or run the launch itself, which plans again.");
  }
  prepared_->begin(context);
}

}  // namespace clfit::detail
