#include "launch/verify/trial.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "base/bytes.hpp"
#include "base/element_type.hpp"
#include "base/hash.hpp"
#include "base/host/disk_cache.hpp"
#include "base/text.hpp"
#include "clfit/version.hpp"
#include "launch/source/faults.hpp"
#include "launch/verify/margin_run.hpp"
#include "model/index.hpp"
#include "rules/arguments.hpp"

namespace clfit::launch {
namespace {

bool is_stray_access(const Finding& finding) {
  return finding.id == FindingId::window_too_narrow || finding.id == FindingId::buffer_overrun;
}

bool is_shared_output(const BoundLaunch& launch, std::size_t array) {
  const plan::KernelArray& described = launch.spec.arrays[array];
  return plan::is_downloaded(described.access) && is_whole(described.window) &&
         !launch.sources[array].is_per_step;
}

/// Has an entry for each fixed value, which is zero unless that may be an integer.
std::vector<std::uint64_t> positive_integers_of(const KernelFacts& kernel, const BoundLaunch& launch) {
  std::vector<std::uint64_t> values;
  for (const FixedValue& value : launch.fixed_values) {
    const ElementType& type = kernel.parameters[value.parameter].type;
    const bool may_be_integer = (is_integer(type.kind) || type.kind == TypeKind::opaque) && type.lanes == 1 &&
                                value.bytes.size() <= 8;
    const std::uint64_t number = may_be_integer ? little_endian(as_text(value.bytes)) : 0;
    values.push_back(number >> 62U == 0 ? number : 0);
  }
  return values;
}

}  // namespace

/// Runs the two cuts of one part, any number of times.
class Trial::Runs {
 public:
  /// Has the elements of each array that is delivered, and nothing for the others.
  using Results = std::vector<std::vector<std::byte>>;

  Runs(DeviceLaunch& launch, const Part& part, GuardedBuffers& guarded)
      : launch_(launch),
        bound_(launch.bound()),
        device_(device_state(launch.kernel().engine)),
        part_(part),
        guarded_(guarded),
        saved_(bound_.sources.size()) {
    for (std::size_t array = 0; array < saved_.size(); ++array) {
      if (bound_.spec.arrays[array].on_device &&
          launch.kernel().facts.parameters[bound_.sources[array].parameter].writes != Seen::no)
        saved_[array] = device_array(array);
    }
  }

  Results run(std::size_t cut, std::span<const MarginFill> fills) {
    Results results(saved_.size());
    for (std::size_t array = 0; array < results.size(); ++array) {
      if (plan::is_downloaded(bound_.spec.arrays[array].access)) results[array] = part_.arrays[array].start();
    }
    try {
      run_steps(cut, fills, results);
    } catch (const Error&) {
      restore_device_arrays();
      throw;
    }
    for (std::size_t array = 0; array < results.size(); ++array) {
      if (!saved_[array].empty() && plan::is_downloaded(bound_.spec.arrays[array].access))
        results[array] = device_array(array);
    }
    restore_device_arrays();
    return results;
  }

  /// Runs with another integer as the fixed value at this position. Returns nothing if the kernel then
  /// strays.
  std::optional<Results> run_with(std::size_t position, std::uint64_t value, std::size_t cut,
                                  std::span<const MarginFill> fills) {
    std::vector<std::byte> bytes(bound_.fixed_values[position].size_bytes);
    std::memcpy(bytes.data(), &value, bytes.size());
    launch_.swap_value(position, bytes);
    const std::shared_ptr<void> swap_back(nullptr, [&](void*) { launch_.swap_value(position, bytes); });
    try {
      return run(cut, fills);
    } catch (const Error& error) {
      if (!is_stray_access(error.finding())) throw;
      return std::nullopt;
    }
  }

  [[nodiscard]] bool differ(const Results& one, const Results& other) const {
    for (std::size_t array = 0; array < one.size(); ++array) {
      if (!agree_in(array, one, other)) return true;
    }
    return false;
  }

  [[nodiscard]] bool agree_in(std::size_t array, const Results& one, const Results& other) const {
    const ElementType& type = bound_.sources[array].type;
    const bool is_shared = is_shared_output(bound_, array);
    // Work-items that append to an output do so in any order.
    const bool has_no_order = is_shared && !bound_.spec.is_task && bound_.lockstep.empty();
    return results_agree(type, one[array], other[array], is_shared || !bound_.lockstep.empty()) ||
           (has_no_order && is_reordering(type, one[array], other[array]));
  }

 private:
  void run_steps(std::size_t cut, std::span<const MarginFill> fills, Results& results) {
    const plan::LaunchPlan& plan = part_.plans.cuts[cut];
    const auto read = [&](std::size_t array, std::size_t step, std::span<std::byte> window) {
      const TrialArray& data = part_.arrays[array];
      data.fill_window(cut, step, results[array].empty() ? data.start() : results[array], window);
    };
    const auto write = [&](std::size_t array, std::size_t step, std::span<const std::byte> window) {
      part_.arrays[array].take_window(cut, step, window, results[array]);
    };
    MarginRun margins(launch_, plan, part_.plans.margin_bytes, {read, write}, &guarded_);
    margins.run_plan([&] { return margins.run(fills); });
  }

  [[nodiscard]] std::vector<std::byte> device_array(std::size_t array) const {
    std::vector<std::byte> bytes(bound_.spec.arrays[array].size_bytes());
    device_.device.keep_order();
    if (!bytes.empty()) {
      device::check(device::read_buffer(device_.device.kernel_queue(), bound_.sources[array].binding.resident,
                                        0, bytes.size(), bytes.data()),
                    "read a device array for the trial of a cut");
    }
    return bytes;
  }

  void restore_device_arrays() const {
    for (std::size_t array = 0; array < saved_.size(); ++array) {
      if (saved_[array].empty()) continue;
      device::check(
          device::write_buffer(device_.device.kernel_queue(), bound_.sources[array].binding.resident, 0,
                               saved_[array].size(), saved_[array].data()),
          "restore a device array after the trial of a cut");
    }
  }

  DeviceLaunch& launch_;
  const BoundLaunch& bound_;
  detail::DeviceState& device_;
  const Part& part_;
  GuardedBuffers& guarded_;
  /// Has what each device array that the kernel may write held before.
  Results saved_;
};

namespace {

Finding changed_result(const DeviceLaunch& launch, std::size_t array, const plan::Plan& uncut) {
  const detail::KernelState& kernel = launch.kernel();
  const BoundLaunch& bound = launch.bound();
  const bool is_shared = is_shared_output(bound, array);
  Fix fix(is_shared
              ? "make the kernel add to what this output holds, since each slice is a launch of its own; "
          : bound.lockstep.empty()
              ? ""
              : "check the tables, and that the kernel treats each record alike wherever a launch starts; ");
  if (bound.lockstep.empty()) {
    fix = fix + Fix("pass start(x) and count(x) where the kernel needs its place, and give a window to each "
                    "array that it indexes by ids; ");
  }
  fix = fix + Fix("or raise {} and {}, so that the job runs uncut.", {{Option::memory}, {Option::max_alloc}});
  return make_finding(
      FindingId::cut_changes_result, Severity::error,
      fmt::format("a trial with {} gave other values in {} when it was cut than when it was not.",
                  plan::describe_box(uncut, uncut.box(0)),
                  rules::describe_parameter(kernel.facts, bound.sources[array].parameter)),
      fix);
}

/// The start of a fix, or nothing where a source would prove no more.
Fix way_to_a_proof(const DeviceLaunch& launch) {
  if (launch.kernel().analysis || !launch.bound().lockstep.empty()) return Fix("");
  return {"add {} with the kernel's body, which may prove the cut; or ", {{Option::source}}};
}

}  // namespace

Trial::Trial(std::shared_ptr<DeviceLaunch> launch, unsigned sides)
    : launch_(std::move(launch)), guarded_(launch_->bound().sources.size()) {
  const BoundLaunch& bound = launch_->bound();
  if (const std::string& reason = launch_->kernel().why_one_launch; !reason.empty()) {
    refuse(FindingId::does_not_fit, fmt::format("the job would have to be cut, but {}.", reason),
           {"raise {} and {}.", {{Option::memory}, {Option::max_alloc}}});
  }
  for (const bool is_at_end : {false, true}) {
    std::optional<TrialPlans> plans =
        plan_trial(bound, device_state(launch_->kernel().engine).budget, sides, is_at_end);
    if (!plans) continue;
    Part& part = parts_.emplace_back(Part{std::move(*plans)});
    for (std::size_t array = 0; array < bound.sources.size(); ++array)
      part.arrays.emplace_back(*launch_, part.plans.cuts, array);
  }
}

/// Floats are left out of it: their values seldom decide what a kernel touches, and they change with each
/// step of a simulation.
std::string Trial::cache_key() const {
  const detail::KernelState& kernel = launch_->kernel();
  const BoundLaunch& bound = launch_->bound();
  const plan::LaunchSpec& spec = bound.spec;
  const DeviceInfo& device = kernel.engine.device();
  std::string key = fmt::format(
      "{}\n{}\n{}\n{}\n{}\n{} {} {}\n{} {} {} {} {}\n", version_string, device.platform, device.name,
      device.driver_version, kernel.facts.name, kernel.binary_hash,
      hash_of_text(kernel.unit ? kernel.unit->text : ""), kernel.compiler_flags, fmt::join(spec.global, ","),
      fmt::join(spec.local, ","), fmt::join(spec.offset, ","), spec.is_task, spec.rebased);
  for (const FixedValue& value : bound.fixed_values)
    key += fmt::format("{} {} {}\n", value.parameter, value.size_bytes, hash_of(value.bytes));
  for (const Part& part : parts_) {
    for (const plan::LaunchPlan& cut : part.plans.cuts) {
      for (std::size_t step = 0; step < cut.plan.step_count(); ++step) {
        key += plan::describe_box(cut.plan, cut.plan.box(step));
        for (const StepValue& value : bound.step_values)
          key += fmt::format(" {}:{}", value.parameter, hash_of(bound.bytes_in(cut.plan.box(step), value)));
        for (const plan::Window& window : cut.plan.windows(step))
          key += fmt::format(" {}+{}", window.region.offset_bytes, window.device_bytes);
      }
    }
    for (std::size_t array = 0; array < spec.arrays.size(); ++array) {
      const plan::KernelArray& described = spec.arrays[array];
      const ElementType& type = bound.sources[array].type;
      key += fmt::format("\n{} {} {} {} {} {}", describe_window(described.name, described.window),
                         fmt::join(described.shape, ","), static_cast<int>(described.access),
                         opencl_name(type), described.element_bytes,
                         is_real(part_kind(type.kind)) ? 0 : part.arrays[array].hash(0));
    }
  }
  return key;
}

Finding Trial::unrepeatable(std::size_t output) const {
  const detail::KernelState& kernel = launch_->kernel();
  return make_finding(
      FindingId::verify_incomplete, Severity::error,
      fmt::format("the cut is not proved, and no trial can judge it, since {} differs from run to run.",
                  rules::describe_parameter(kernel.facts, launch_->bound().sources[output].parameter)),
      way_to_a_proof(*launch_) + Fix("raise {} and {}, so that the job runs uncut; or, if you know the cut "
                                     "to be right, run it with {}.",
                                     {{Option::memory}, {Option::max_alloc}, {Option::verify}}));
}

Finding Trial::without_room() const {
  return make_finding(
      FindingId::does_not_fit, Severity::error,
      fmt::format("the cut of kernel \"{}\" is not proved, and the limits leave no room to try it.",
                  launch_->kernel().facts.name),
      way_to_a_proof(*launch_) +
          Fix("raise {} and {}, so that twice the smallest slice fits along each dimension that is cut.",
              {{Option::memory}, {Option::max_alloc}}));
}

std::optional<Finding> Trial::judge(const Part& part) {
  constexpr int repeat_count = 8;
  const BoundLaunch& bound = launch_->bound();
  using Fills = std::vector<MarginFill>;
  const Fills low = fills_with(bound, Poison::low);
  const Fills poisoned = fills_with(bound, &part == &parts_.front() ? Poison::high : Poison::invalid);
  Runs runs(*launch_, part, guarded_);
  const Runs::Results uncut = runs.run(0, low);
  const Runs::Results cut = runs.run(1, poisoned);
  std::optional<Finding> doubt;
  for (std::size_t output = 0; output < uncut.size(); ++output) {
    if (runs.agree_in(output, uncut, cut)) continue;
    bool repeats_itself = true;
    for (int round = 0; round < repeat_count && repeats_itself; ++round)
      repeats_itself =
          runs.agree_in(output, uncut, runs.run(0, low)) && runs.agree_in(output, cut, runs.run(1, poisoned));
    if (!repeats_itself) {
      doubt = unrepeatable(output);
      continue;
    }
    const Runs::Results unpoisoned = runs.run(1, low);
    for (std::size_t array = 0; array < low.size(); ++array) {
      Fills fills = low;
      fills[array] = poisoned[array];
      if (!has_margins(bound, array) || runs.agree_in(output, unpoisoned, runs.run(1, fills))) continue;
      const plan::Plan& plan = part.plans.cuts[0].plan;
      return narrow_window(launch_->kernel().facts, bound, array,
                           "a trial with " + plan::describe_box(plan, plan.box(0)), "reads");
    }
    return changed_result(*launch_, output, part.plans.cuts[0].plan);
  }
  return doubt;
}

/// The value is lowered to the part's end. It bounds the ids if that changes the uncut part, but not the cut
/// one, whose ids all stay below it.
std::optional<Finding> Trial::find_fixed_bound(const Part& part) {
  const BoundLaunch& bound = launch_->bound();
  const plan::LaunchSpec& spec = bound.spec;
  if (spec.is_task || !bound.lockstep.empty()) return std::nullopt;
  const std::vector<std::uint64_t> values = positive_integers_of(launch_->kernel().facts, bound);
  const std::vector<MarginFill> fills = fills_with(bound, Poison::low);
  Runs runs(*launch_, part, guarded_);
  std::optional<Runs::Results> truth;
  for (std::size_t at = 0; at < values.size(); ++at) {
    for (std::size_t d = 0; d < spec.dimensions; ++d) {
      const std::uint64_t part_ids = part.plans.cuts[0].plan.box(0)[d].size();
      // A range that is rounded up to whole groups may run on into arrays that are padded for that.
      const bool is_in_range = values[at] == spec.global[d] || values[at] + spec.local[d] <= spec.global[d];
      const std::uint64_t lowered = part_ids - (values[at] == spec.global[d] ? 0 : 1);
      // The kernel may rely on the order of its values, as in a loop from one up to another.
      const bool keeps_order = std::ranges::none_of(
          values, [&](std::uint64_t other) { return lowered <= other && other < values[at]; });
      if (!is_in_range || values[at] <= part_ids || !keeps_order) continue;
      if (!truth) truth = runs.run(0, fills);
      const std::optional<Runs::Results> uncut = runs.run_with(at, lowered, 0, fills);
      if (!uncut || !runs.differ(*truth, *uncut)) continue;
      const std::optional<Runs::Results> cut = runs.run_with(at, lowered, 1, fills);
      if (!cut || runs.differ(*truth, *cut) || runs.differ(*truth, runs.run(0, fills))) continue;
      return make_finding(
          FindingId::cut_changes_result, Severity::error,
          fmt::format("a trial shows that the ids are compared with {}, which is {} in every slice, although "
                      "a slice's ids start at zero.",
                      rules::describe_parameter(launch_->kernel().facts, bound.fixed_values[at].parameter),
                      values[at]),
          Fix(fmt::format("if it only ends the work, pass it as count({},{}); ", dimension_names.at(d),
                          values[at])) +
              Fix("or add {}, so that clfit adjusts it.", {{Option::source}}));
    }
  }
  return std::nullopt;
}

std::optional<Finding> Trial::run() {
  if (parts_.empty()) return without_room();
  const detail::KernelState& kernel = launch_->kernel();
  const BoundLaunch& bound = launch_->bound();
  const std::filesystem::path folder = kernel.holds_its_logic() ? DiskCache::default_folder() : "";
  const DiskCache cache(folder.empty() ? folder : folder / "trials", 4_MiB);
  const std::string key = cache_key();
  if (cache.load(key)) return std::nullopt;

  for (std::size_t array = 0; array < bound.sources.size(); ++array) {
    const plan::KernelArray& described = bound.spec.arrays[array];
    const ArraySource& source = bound.sources[array];
    // An output that all steps share may hold counters, which must start as they are.
    if (plan::is_uploaded(described.access) && !source.is_offset_table && !is_shared_output(bound, array))
      parts_.front().arrays[array].vary(source.type);
  }
  for (const Part& part : parts_) {
    try {
      std::optional<Finding> found = judge(part);
      if (!found && &part == &parts_.front()) found = find_fixed_bound(part);
      if (found) return found;
    } catch (const Error& error) {
      if (!is_stray_access(error.finding())) throw;
      // Varied data may select more than a whole output was sized for.
      if (error.finding().id == FindingId::window_too_narrow || &part == &parts_.back())
        return error.finding();
    }
  }
  if (!folder.empty()) cache.store(key, "agrees");
  return std::nullopt;
}

}  // namespace clfit::launch
