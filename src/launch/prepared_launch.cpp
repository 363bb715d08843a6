#include "launch/prepared_launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "base/bytes.hpp"
#include "base/element_type.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/host/parallel.hpp"
#include "device/runtime_use.hpp"
#include "device/transfer.hpp"
#include "exec/executor.hpp"
#include "exec/first_device.hpp"
#include "io/file/scratch.hpp"
#include "launch/arguments/binder.hpp"
#include "launch/binary/cutting.hpp"
#include "launch/verify/trial.hpp"
#include "model/index.hpp"
#include "plan/launch/plan.hpp"
#include "rules/arguments.hpp"

namespace clfit::detail {
namespace {

/// A table of indices may be as large as the data, and one core would hash it more slowly than a bus sends
/// it.
std::uint64_t hash_of_table(std::span<const std::byte> table) {
  constexpr std::size_t block_bytes = 4_MiB;
  if (table.size() <= block_bytes) return hash_of(table);
  std::vector<std::uint64_t> hashes(divide_up(table.size(), block_bytes));
  parallel_for(hashes.size(), [&](std::size_t block) {
    const std::span<const std::byte> rest = table.subspan(block * block_bytes);
    hashes[block] = hash_of(rest.first(std::min(rest.size(), block_bytes)));
  });
  return hash_of(std::as_bytes(std::span(hashes)));
}

/// Writes zeros to the parts of an output that lie in none of `regions`. Those do not overlap, unless one of
/// them is the whole array.
void clear_outside(const launch::ArraySource& source, const plan::KernelArray& array,
                   std::span<const Region> regions) {
  const std::uint64_t size_bytes = array.size_bytes();
  std::uint64_t covered_bytes = 0;
  for (const Region& region : regions) covered_bytes += region.size_bytes();
  if (covered_bytes >= size_bytes) return;
  const Interval cleared = source.cleared_bytes.within({0, size_bytes});
  std::vector<Interval> covered{{0, cleared.begin}, {cleared.end, size_bytes}};
  for (const Region& region : regions) {
    for_each_row(region, false, [&](std::uint64_t offset_bytes, std::uint64_t) {
      covered.push_back({offset_bytes, offset_bytes + region.row_bytes});
    });
  }
  std::ranges::sort(covered, {}, &Interval::begin);
  const std::vector<std::byte> zeros(round_up(std::min(size_bytes, 64_KiB), array.element_bytes));
  std::uint64_t offset_bytes = 0;
  for (const Interval& next : covered) {
    for (std::uint64_t at = offset_bytes; at < next.begin; at += zeros.size())
      source.write({}, at, std::span(zeros).first(std::min(zeros.size(), next.begin - at)),
                   exec::store_in_memory);
    offset_bytes = std::max(offset_bytes, next.end);
  }
}

DeviceBytes room_for_copy(const KernelState& kernel, std::size_t parameter, std::uint64_t size_bytes) {
  try {
    return {kernel.engine, size_bytes, nullptr};
  } catch (const Error& error) {
    if (error.finding().id != FindingId::does_not_fit) throw;
    refuse(FindingId::aliased_arrays,
           fmt::format("{} is a device array that the kernel also writes, and a copy to read does not fit.",
                       rules::describe_parameter(kernel.facts, parameter)),
           "if each work-item reads only what it replaces, say so with one window for both, as in(a, x) and "
           "out(a, x); else write to a separate array.");
  }
}

}  // namespace

PreparedLaunch::PreparedLaunch(const std::shared_ptr<KernelState>& kernel, Range range,
                               std::shared_ptr<const std::vector<ArgumentData>> arguments,
                               LaunchPurpose purpose)
    : kernel_(kernel),
      range_(std::move(range)),
      arguments_(std::move(arguments)),
      purpose_(purpose),
      launches_(kernel->engine.device_count()) {
  for (const ArgumentData& argument : *arguments_) {
    for_each_term(argument.window, [&](const Term& term) {
      if (term.kind == Term::Kind::entry)
        add_table({term.table.data, term.table.size * scalar_bytes(term.table.kind)});
    });
    if (argument.kind != ArgumentData::Kind::matrix_part) continue;
    // The cut and its checks follow the row offsets and the columns, which come before the values.
    for (const Storage& storage : std::span(argument.storage).first(2))
      add_table({storage.host, storage.size_bytes});
  }
  launch::BoundLaunch bound = launch::bind_arguments(*kernel, range_, *arguments_);
  give_copies(bound);
  DeviceState& device = device_state(engine());
  bound.is_cut_into_pieces = purpose.is_resumable || launches_.size() > 1 ||
                             engine_state(engine()).coordinator || device.options.max_launch_seconds > 0;
  const std::lock_guard lock(device.mutex);
  const auto launch = launches_.front() =
      std::make_shared<launch::DeviceLaunch>(kernel, std::move(bound), nullptr, purpose.is_verified);
  std::vector<std::size_t> tables;
  if (launch->inference() != nullptr) tables = launch->inference()->tables();
  if (kernel->is_binary && kernel->analysis) tables = launch::tables_of_windows(*kernel, launch->bound());
  for (const std::size_t table : tables) {
    for (const Storage& storage : launch->bound().sources[table].argument->storage)
      add_table({storage.host, storage.size_bytes});
  }
  first_plan_ = whole_plan_ = std::make_shared<plan::LaunchPlan>(launch->make_plan());
  warnings_ = launch->bound().warnings;
  launch->check(whole_plan_->plan, warnings_);
  // A kernel that does not build, or an argument that the runtime rejects, should show before any launch.
  const bool is_one_call =
      exec::within_timeout(engine(), "build the kernel for its slices", [launch, plan = whole_plan_] {
        if (launch->kernels().prepare_direct(*plan)) return true;
        launch->kernels().build(*plan);
        return false;
      });
  // Only the executor watches the time, or would notice a failed launch that the driver hides.
  is_direct_ = is_one_call && exec::needs_no_supervisor(engine()) && !device.options.stop.stop_possible() &&
               !device.device.quirks.hides_failed_launches;
}

std::shared_ptr<PreparedLaunch> PreparedLaunch::renewed(LaunchPurpose purpose) const {
  return device::make_runtime_owner<PreparedLaunch>(kernel_, range_, arguments_, purpose);
}

void PreparedLaunch::add_table(std::span<const std::byte> bytes) {
  const auto is_same = [&](const HashedTable& known) {
    return known.bytes.data() == bytes.data() && known.bytes.size() == bytes.size();
  };
  // Strips are many and distinct, so only the first few tables are compared.
  if (std::ranges::none_of(std::span(tables_).first(std::min<std::size_t>(tables_.size(), 16)), is_same))
    tables_.push_back({bytes, hash_of_table(bytes)});
}

bool PreparedLaunch::has_same_tables() const {
  return std::ranges::all_of(
      tables_, [](const HashedTable& known) { return hash_of_table(known.bytes) == known.hash; });
}

void PreparedLaunch::give_copies(launch::BoundLaunch& bound) {
  for (std::size_t array = 0; array < bound.sources.size(); ++array) {
    launch::ArraySource& source = bound.sources[array];
    if (!source.is_copied) continue;
    const plan::KernelArray& described = bound.spec.arrays[array];
    auto copy = std::ranges::find(input_copies_, array, &InputCopy::array);
    if (copy == input_copies_.end() && launches_.front()) {
      refuse(FindingId::aliased_arrays,
             fmt::format("on this device, \"{}\" would need a copy, since the kernel also writes it.",
                         described.name),
             "write to a separate array.");
    }
    if (copy == input_copies_.end()) {
      copy = input_copies_.insert(copy, {array, source});
      if (described.on_device) {
        copy->on_device = room_for_copy(*kernel_, source.parameter, described.size_bytes());
      } else {
        copy->on_host = io::map_scratch(described.name, described.size_bytes());
      }
    }
    if (copy->on_device) source.binding.resident = copy->on_device->handle();
    if (copy->on_host) launch::view_host_memory(source, static_cast<std::byte*>(copy->on_host.get()));
  }
}

void PreparedLaunch::start_arrays() const {
  const device::Device& opened = device_state(kernel_->engine).device;
  for (const InputCopy& copy : input_copies_) {
    const std::uint64_t size_bytes = on_first_device().bound().spec.arrays[copy.array].size_bytes();
    if (copy.on_device) {
      opened.keep_order();
      device::copy_on_device(opened.kernel_queue, copy.original.binding.resident, {0, size_bytes},
                             copy.on_device->handle(), 0);
    } else {
      copy.original.read({}, 0, {static_cast<std::byte*>(copy.on_host.get()), size_bytes});
    }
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

std::vector<Finding> PreparedLaunch::check_further_plan(launch::DeviceLaunch& launch,
                                                        const plan::Plan& plan) const {
  std::vector<Finding> found;
  launch.check(plan, found);
  std::erase_if(found, [&](const Finding& warning) {
    return std::ranges::count(warnings_, warning.id, &Finding::id) > 0;
  });
  return found;
}

void PreparedLaunch::fit_whole_plan() {
  if (whole_plan_->plan.needed_bytes() <= device_state(engine()).budget.free_bytes()) return;
  auto smaller = std::make_shared<plan::LaunchPlan>(on_first_device().make_plan());
  std::ranges::move(check_further_plan(on_first_device(), smaller->plan),
                    std::back_inserter(later_warnings_));
  whole_plan_ = std::move(smaller);
}

exec::PlannedJob PreparedLaunch::plan(const Engine& device, const plan::Request& request) {
  const std::size_t device_index = engine_state(device).device_index;
  std::shared_ptr<launch::DeviceLaunch>& launch = launches_[device_index];
  if (!launch) {
    const std::shared_ptr<KernelState> built = kernel_->on_device(device);
    launch::BoundLaunch bound = launch::bind_arguments(*built, range_, *arguments_);
    give_copies(bound);
    launch = std::make_shared<launch::DeviceLaunch>(built, std::move(bound), &on_first_device());
  }
  if (failed_sides_ != 0) launch->keep_whole(failed_sides_, launch::failed_trial_reason);
  if (request.pieces.empty()) {
    fit_whole_plan();
    return launch->planned_job(whole_plan_, later_warnings_);
  }
  const auto plan = std::make_shared<plan::LaunchPlan>(
      launch->plan_pieces(request, device_index == 0 ? *whole_plan_ : *first_plan_));
  exec::PlannedJob planned = launch->planned_job(plan, check_further_plan(*launch, plan->plan));
  if (!request.only_divides) add_late_trial(launch, planned);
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
  run_trials(context);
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
  launch::EnqueuedLaunch enqueued = on_first_device().kernels().enqueue_direct(*whole_plan_);
  std::function<void()> throw_fault;
  // The kernels' queue would make the read wait for later launches too.
  if (enqueued.check) {
    throw_fault = [engine = engine(), check = std::move(enqueued.check),
                   has_passed = std::make_shared<std::atomic<bool>>()] {
      if (!*has_passed) check->throw_fault(device_state(engine).device.download_queue);
      *has_passed = true;
    };
  }
  return Internals::make<Event>(std::pair{std::exchange(enqueued.event(), nullptr), std::move(throw_fault)});
}

std::shared_ptr<PreparedLaunch> LaunchJob::prepared() const {
  const std::lock_guard lock(mutex_);
  return prepared_;
}

exec::PlannedJob LaunchJob::plan(const Engine& device, const plan::Request& request) {
  const std::shared_ptr<PreparedLaunch> launch = prepared();
  exec::PlannedJob planned = launch->plan(device, request);
  planned.owner =
      std::make_shared<std::pair<decltype(planned.owner), decltype(launch)>>(planned.owner, launch);
  return planned;
}

void LaunchJob::renew_if_needed(const exec::JobContext& context) {
  std::shared_ptr<PreparedLaunch> launch = prepared();
  const launch::Inference* inference = launch->on_first_device().inference();
  const bool needs_more_tables =
      context.is_resumable() && inference != nullptr && inference->skips_tables_of_outputs();
  if (needs_more_tables || !launch->has_same_tables()) {
    // The replaced launch is destroyed after the lock is, since freeing a device array waits for its device.
    const std::shared_ptr<PreparedLaunch> replaced =
        std::exchange(launch, launch->renewed({launch->purpose().is_verified, context.is_resumable()}));
    const std::lock_guard lock(mutex_);
    prepared_ = launch;
  }
}

void LaunchJob::begin(const exec::JobContext& context) {
  renew_if_needed(context);
  prepared()->begin(context);
}

}  // namespace clfit::detail
