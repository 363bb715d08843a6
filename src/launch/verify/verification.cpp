// Finds windows that are declared too narrow.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "checkpoint/job.hpp"
#include "device/transfer.hpp"
#include "launch/prepared_launch.hpp"
#include "launch/verify/margin_run.hpp"
#include "launch/verify/trial.hpp"
#include "model/index.hpp"
#include "rules/arguments.hpp"

namespace clfit::launch {
namespace {

/// Whether a kernel that reads and writes past the end of a sub-buffer reaches the parent. Intel's GPUs check
/// each access against the sub-buffer, where they read zeros and drop writes. Accelerators address their
/// memory directly, and have no compiler to ask.
bool strays_reach_parent(detail::DeviceState& engine) {
  const device::Device& opened = engine.device;
  if (opened.info.type != DeviceType::cpu && opened.info.type != DeviceType::gpu) return true;
  const device::KernelHandle kernel = device::make_kernel(
      engine.programs.from_source("kernel void add_one(global uint* words) { words[get_global_id(0)] += 1; }",
                                  ""),
      "add_one");
  constexpr std::size_t parent_bytes = 1024;
  constexpr cl_uint start_value = 7;
  std::array<cl_uint, parent_bytes / sizeof(cl_uint)> words{};
  words.fill(start_value);
  constexpr std::string_view action = "test whether a kernel can reach past a sub-buffer";
  cl_int status = CL_SUCCESS;
  const device::BufferHandle parent =
      device::make_buffer(opened.context(), CL_MEM_READ_WRITE, parent_bytes, nullptr, &status);
  device::check(status, action);
  // The parent is filled as a window is. Given its contents at creation, NVIDIA's driver would send only the
  // sub-buffer's part to the device.
  device::check(device::write_buffer(opened.kernel_queue(), parent(), 0, parent_bytes, words.data()), action);
  const device::BufferHandle first_half = device::sub_buffer(parent(), {0, parent_bytes / 2});
  exec::set_arguments(kernel, first_half());
  device::check(
      device::outcome_of(exec::enqueue_kernel(opened, kernel, "add_one", exec::line_of(words.size(), 1))),
      action);
  device::check(device::read_buffer(opened.kernel_queue(), parent(), 0, parent_bytes, words.data()), action);
  return std::ranges::all_of(words, [](cl_uint word) { return word == start_value + 1; });
}

WindowStore callers_arrays(const DeviceLaunch& launch, const plan::Plan& plan) {
  return {[&](std::size_t array, std::size_t step, std::span<std::byte> window) {
            if (starts_with_data(plan.arrays()[array], launch.bound().sources[array]))
              launch.read_window(plan, step, array, window);
          },
          [&](std::size_t array, std::size_t step, std::span<const std::byte> window) {
            launch.write_window(array, plan.box(step), plan.windows(step)[array].region, window,
                                exec::store_in_memory);
          }};
}

class Verifier {
 public:
  Verifier(DeviceLaunch& launch, const plan::LaunchPlan& plan, std::uint64_t margin_bytes)
      : launch_(launch),
        plan_(plan.plan),
        margins_(launch, plan, margin_bytes, callers_arrays(launch, plan.plan)) {
    std::size_t array = 0;
    while (array < array_count_ && !has_margins(launch.bound(), array)) ++array;
    detail::DeviceState& engine = device_state(launch_.kernel().engine);
    if (array == array_count_ || strays_reach_parent(engine)) return;
    refuse(FindingId::usage,
           fmt::format(
               "{} hides accesses outside a sub-buffer, so it cannot verify the window of {}.",
               engine.device.info.name,
               rules::describe_parameter(launch_.kernel().facts, launch_.bound().sources[array].parameter)),
           "verify the kernel from its source, or on another device, such as a CPU.");
  }

  void verify_step(std::size_t step, std::span<const cl_mem> buffers, exec::Launcher& launcher) {
    margins_.start_step(step, buffers, launcher);
    truth_ = margins_.run(everywhere(Poison::none));
    for (const Poison poison : poisons) {
      if (changes_results(everywhere(poison))) find_culprit(poison);
    }
    margins_.finish_step(std::move(truth_));
    if (repeats_itself_) return;
    launcher.source().warn(make_finding(
        FindingId::verify_incomplete, Severity::warning,
        fmt::format(
            "kernel \"{}\" gives different results from run to run, so a read outside a window shows only "
            "if it carries a NaN or a huge number into an output of floats.",
            launch_.kernel().facts.name),
        "this is expected of atomics whose order matters; otherwise look for a race or an uninitialised "
        "variable."));
  }

 private:
  using Fills = std::vector<MarginFill>;

  [[nodiscard]] Fills everywhere(Poison poison) const { return fills_with(launch_.bound(), poison); }

  bool changes_results(const Fills& fills) {
    const RunOutcome outcome = margins_.run(fills);
    for (std::size_t array = 0; array < array_count_; ++array) {
      const std::vector<std::byte>& truth = truth_[array];
      if (truth.empty() || std::memcmp(truth.data(), outcome[array].data(), truth.size()) == 0) continue;
      if (repeats_itself_ || shows_poison(launch_.bound().sources[array].type, truth, outcome[array]))
        return true;
    }
    return false;
  }

  /// Results may also differ by chance, so these fills take turns with the true data until chance is ruled
  /// out.
  bool surely_changes_results(const Fills& fills) {
    constexpr int rounds = 8;
    for (int round = 0; round < rounds; ++round) {
      if (!changes_results(fills)) return false;
      if (repeats_itself_ && changes_results(everywhere(Poison::none))) repeats_itself_ = false;
    }
    return changes_results(fills);
  }

  void find_culprit(Poison poison) {
    if (!surely_changes_results(everywhere(poison))) {
      repeats_itself_ = false;
      return;
    }
    // Two stray reads may show only together, so poison is taken away for as long as the results still
    // change.
    Fills fills = everywhere(poison);
    std::size_t culprit = 0;
    for (std::size_t array = array_count_; array-- > 0;) {
      const Poison own = std::exchange(fills[array].poison, Poison::none);
      if (!has_margins(launch_.bound(), array) || changes_results(fills)) continue;
      fills[array].poison = own;
      culprit = array;
    }
    fills[culprit].only_within_array = true;
    margins_.fail_at(culprit, "reads", changes_results(fills));
  }

  DeviceLaunch& launch_;
  const plan::Plan& plan_;
  MarginRun margins_;
  std::size_t array_count_ = plan_.arrays().size();
  RunOutcome truth_;
  bool repeats_itself_ = true;
};

/// Margins are as wide as the arrays, as long as they take only a small part of the limits and of the time.
std::uint64_t generous_margin_bytes(const plan::LaunchSpec& spec, const plan::Budget& budget) {
  std::uint64_t bytes = 0;
  for (const plan::KernelArray& array : spec.arrays) bytes = std::max(bytes, array.size_bytes());
  for (const plan::KernelArray& array : spec.arrays) {
    bytes = std::min({bytes, 4_MiB, array.max_bytes / 8, budget.max_alloc_bytes / 8,
                      budget.free_bytes() / 16 / spec.arrays.size()});
  }
  return budget.padded(std::max<std::uint64_t>(bytes, 1));
}

/// A plan with margins. The verifier is made only if the plan runs.
struct VerifiedPlan {
  plan::LaunchPlan plan;
  std::uint64_t margin_bytes = 0;
  std::shared_ptr<detail::PreparedLaunch> owner;
  std::unique_ptr<Verifier> verifier;
};

VerifiedPlan plan_with_margins(const DeviceLaunch& launch, const plan::Budget& budget) {
  try {
    const std::uint64_t margin_bytes = generous_margin_bytes(launch.bound().spec, budget);
    return {launch.make_plan(margin_bytes), margin_bytes};
  } catch (const Error&) {
    return {launch.make_plan(budget.alignment_bytes), budget.alignment_bytes};
  }
}

class Verification : public detail::LaunchJob {
 public:
  using LaunchJob::LaunchJob;

  /// The job is one piece, so every request gets the whole plan.
  exec::PlannedJob plan(const Engine& device, const plan::Request& /*request*/) override {
    const std::shared_ptr<detail::PreparedLaunch> owner = prepared();
    DeviceLaunch& launch = owner->on_first_device();
    const auto verified = std::make_shared<VerifiedPlan>(
        launch.inference() != nullptr ? VerifiedPlan{launch.make_plan()}
                                      : plan_with_margins(launch, device_state(device).budget));
    verified->owner = owner;
    verified->plan.plan.cut_only_at_need();
    exec::PlannedJob planned = launch.planned_job({verified, &verified->plan});
    planned.unsplittable_reason = "it is being verified";
    // Guards see every access of a kernel from source, so it needs no margins.
    if (launch.kernel().can_be_rewritten()) return planned;
    for (std::size_t array = 0; array < planned.bindings.size(); ++array) {
      if (has_margins(launch.bound(), array)) planned.bindings[array] = {.is_moved_by_launch = true};
    }
    planned.build = [&launch, verified](Report&) {
      launch.kernels().build(verified->plan);
      verified->verifier = std::make_unique<Verifier>(launch, verified->plan, verified->margin_bytes);
    };
    planned.launch_step = [verified](std::size_t step, std::span<const cl_mem> buffers,
                                     exec::Launcher& launcher) {
      verified->verifier->verify_step(step, buffers, launcher);
    };
    return planned;
  }

  void begin(const exec::JobContext& context) override {
    if (context.coordinator) {
      refuse(FindingId::usage, "a verified run can be neither resumed nor shared among processes.",
             {"verify a smaller job in one process, without {}.", {{Option::resume}}});
    }
    renew_if_needed(context);
    const std::shared_ptr<detail::PreparedLaunch> owner = prepared();
    if (DeviceLaunch& launch = owner->on_first_device(); launch.inference() == nullptr) {
      detail::DeviceState& device = device_state(owner->engine());
      const std::lock_guard lock(device.mutex);
      const plan::Plan plan = plan_with_margins(launch, device.budget).plan.plan;
      std::vector<Finding> unused;
      if (launch.kernel().is_binary && launch.kernel().analysis) launch.check(plan, unused);
      const bool has_windows =
          !std::ranges::all_of(launch.bound().spec.arrays, is_whole, &plan::KernelArray::window);
      // The verifier itself says more of a window that is too narrow, and of a device that hides that.
      const std::optional<Finding> found = owner->try_cuts(cut_sides_of(launch.bound(), plan));
      if (found && found->id == FindingId::does_not_fit) refuse(*found);
      if (found && found->id == FindingId::cut_changes_result &&
          (launch.kernel().can_be_rewritten() || !has_windows || strays_reach_parent(device)))
        refuse(*found);
    }
    owner->begin(context);
  }
};

}  // namespace

Job verifying_job(const std::shared_ptr<detail::PreparedLaunch>& prepared) {
  // A stray access is no fault of the device, so no other device may take the job over.
  auto alone = std::make_shared<detail::EngineState>(engine_state(prepared->engine()));
  if (!std::exchange(alone->peers, {}).empty()) {
    alone->warnings.push_back(make_finding(FindingId::stays_on_one_device, Severity::warning,
                                           "the job stays on one device, since it is being verified.",
                                           {"leave {} out once the windows are right.", {{Option::verify}}}));
  }
  return make_job(detail::Internals::make<Engine>(std::move(alone)),
                  std::make_shared<Verification>(prepared->renewed({.is_verified = true})));
}

}  // namespace clfit::launch
