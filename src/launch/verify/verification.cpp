#include "launch/verify/verification.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "device/transfer.hpp"
#include "exec/callbacks.hpp"
#include "exec/engine_state.hpp"
#include "exec/report_builder.hpp"
#include "launch/verify/margin_run.hpp"
#include "launch/verify/static_bounds.hpp"
#include "rules/arguments.hpp"

namespace clfit::launch {
namespace {

/// Whether a kernel that reads and writes past the end of a sub-buffer reaches the parent. Intel's GPUs check
/// each access against the sub-buffer, where they read zeros and drop writes. Accelerators address their
/// memory directly, and have no compiler to ask.
bool strays_reach_parent(detail::DeviceState& engine) {
  const device::Device& opened = engine.device;
  if (opened.info.type != DeviceType::cpu && opened.info.type != DeviceType::gpu) return true;
  const cl::Kernel kernel = device::make_kernel(
      engine.programs.from_source("kernel void add_one(global uint* words) { words[get_global_id(0)] += 1; }",
                                  ""),
      "add_one");
  constexpr std::size_t parent_bytes = 1024;
  constexpr cl_uint start_value = 7;
  std::array<cl_uint, parent_bytes / sizeof(cl_uint)> words{};
  words.fill(start_value);
  constexpr std::string_view action = "test whether a kernel can reach past a sub-buffer";
  cl_int status = CL_SUCCESS;
  const cl::Buffer parent(
      clCreateBuffer(opened.context(), CL_MEM_READ_WRITE, parent_bytes, nullptr, &status));
  device::check(status, action);
  // The parent is filled as a window is. Given its contents at creation, NVIDIA's driver would send only the
  // sub-buffer's part to the device.
  device::check(clEnqueueWriteBuffer(opened.kernel_queue(), parent(), CL_TRUE, 0, parent_bytes, words.data(),
                                     0, nullptr, nullptr),
                action);
  const cl::Buffer first_half = device::sub_buffer(parent(), {0, parent_bytes / 2});
  exec::set_arguments(kernel, first_half());
  device::check(
      device::outcome_of(exec::enqueue_kernel(opened, kernel, "add_one", exec::line_of(words.size(), 1))),
      action);
  device::check(clEnqueueReadBuffer(opened.kernel_queue(), parent(), CL_TRUE, 0, parent_bytes, words.data(),
                                    0, nullptr, nullptr),
                action);
  return std::ranges::all_of(words, [](cl_uint word) { return word == start_value + 1; });
}

class Verifier {
 public:
  Verifier(DeviceLaunch& launch, const plan::Plan& plan, std::uint64_t margin_bytes)
      : launch_(launch),
        plan_(plan),
        trial_(launch, plan, margin_bytes),
        reach_(launch.kernel(), launch.bound()),
        array_count_(plan.arrays().size()) {
    refuse_if_blind();
  }

  void verify_step(std::size_t step) {
    step_ = step;
    if (auto finding = reach_.check_windows(plan_, step))
      throw Error(std::move(*finding), Error::Stage::running);
    trial_.start_step(step);
    truth_ = run(everywhere(Poison::none));
    for (const Poison poison : poisons) {
      if (changes_results(everywhere(poison))) find_culprit(poison);
    }
    trial_.finish_step(std::move(truth_));
  }

  [[nodiscard]] Report report() const {
    Report report = trial_.report();
    if (repeats_itself_) return report;
    report.warnings.push_back(make_finding(
        FindingId::verify_incomplete, Severity::warning,
        fmt::format(
            "kernel \"{}\" gives different results from run to run, so a read outside a window shows only "
            "if it carries a NaN or a huge number into an output of reals.",
            launch_.kernel().facts.name),
        "this is expected of atomics whose order matters; otherwise look for a race or an uninitialised "
        "variable."));
    return report;
  }

 private:
  using Layout = std::vector<MarginFill>;

  void refuse_if_blind() const {
    std::size_t array = 0;
    while (array < array_count_ && !trial_.needs_sub_buffer(array)) ++array;
    detail::DeviceState& engine = device_state(launch_.kernel().engine);
    if (array == array_count_ || strays_reach_parent(engine)) return;
    refuse(FindingId::usage,
           fmt::format(
               "{} hides accesses outside a sub-buffer, so it cannot verify the window of {}.",
               engine.device.info.name,
               rules::describe_parameter(launch_.kernel().facts, launch_.bound().sources[array].parameter)),
           launch_.bound().job.rebased
               ? "verify the kernel from source without --rebase, or on another device, such as a CPU."
               : "verify the kernel on another device, such as a CPU.");
  }

  [[nodiscard]] Layout everywhere(Poison poison) const { return Layout(array_count_, {poison}); }

  TrialOutcome run(const Layout& layout) {
    TrialOutcome outcome = trial_.run(layout);
    if (outcome.stray_write)
      fail_at(outcome.stray_write->array, "writes", outcome.stray_write->is_within_array);
    return outcome;
  }

  bool changes_results(const Layout& layout) {
    const TrialOutcome outcome = run(layout);
    for (std::size_t array = 0; array < array_count_; ++array) {
      const std::vector<std::byte>& truth = truth_.windows[array];
      if (truth.empty() || std::memcmp(truth.data(), outcome.windows[array].data(), truth.size()) == 0)
        continue;
      if (repeats_itself_ || shows_poison(launch_.bound().sources[array].type, truth, outcome.windows[array]))
        return true;
    }
    return false;
  }

  /// Results may also differ by chance, so the layout takes turns with the true data until chance is ruled
  /// out.
  bool surely_changes_results(const Layout& layout) {
    constexpr int rounds = 8;
    for (int round = 0; round < rounds; ++round) {
      if (!changes_results(layout)) return false;
      if (repeats_itself_ && changes_results(everywhere(Poison::none))) repeats_itself_ = false;
    }
    return changes_results(layout);
  }

  void find_culprit(Poison poison) {
    if (!surely_changes_results(everywhere(poison))) {
      repeats_itself_ = false;
      return;
    }
    // Two stray reads may show only together, so poison is taken away for as long as the results still
    // change.
    Layout layout = everywhere(poison);
    std::size_t culprit = 0;
    for (std::size_t array = array_count_; array-- > 0;) {
      layout[array].poison = Poison::none;
      if (!trial_.has_margins(array) || changes_results(layout)) continue;
      layout[array].poison = poison;
      culprit = array;
    }
    layout[culprit].only_within_array = true;
    const bool is_whole_array =
        plan_.windows(step_)[culprit].region.size_bytes() == launch_.bound().job.arrays[culprit].size_bytes();
    fail_at(culprit, "reads", !is_whole_array && changes_results(layout));
  }

  [[noreturn]] void fail_at(std::size_t array, std::string_view verb, bool is_within_array) const {
    const KernelFacts& facts = launch_.kernel().facts;
    const BoundLaunch& bound = launch_.bound();
    const std::string slice = describe_slice(plan_, step_);
    if (is_within_array) throw Error(narrow_window(facts, bound, array, slice, verb), Error::Stage::running);
    fail(FindingId::buffer_overrun,
         fmt::format("{} {} past an end of {}, whose shape is ({}).", slice, verb,
                     rules::describe_parameter(facts, bound.sources[array].parameter),
                     fmt::join(bound.job.arrays[array].shape, ", ")),
         "check the indices in the kernel, shrink the range, or enlarge the array.");
  }

  DeviceLaunch& launch_;
  const plan::Plan& plan_;
  MarginRun trial_;
  StaticBoundsCheck reach_;
  std::size_t array_count_;
  std::size_t step_ = 0;
  TrialOutcome truth_;
  bool repeats_itself_ = true;
};

/// Margins as wide as the arrays, if they take only a small part of the limits and of the time.
std::uint64_t generous_margin_bytes(const plan::LaunchSpec& job, const plan::Budget& budget) {
  std::uint64_t bytes = 0;
  for (const plan::KernelArray& array : job.arrays) bytes = std::max(bytes, array.size_bytes());
  for (const plan::KernelArray& array : job.arrays) {
    bytes = std::min({bytes, 4_MiB, array.max_bytes / 8, budget.max_alloc_bytes / 8,
                      budget.free_bytes() / 16 / job.arrays.size()});
  }
  return budget.padded(std::max<std::uint64_t>(bytes, 1));
}

}  // namespace

VerifiedPlan plan_verified(const DeviceLaunch& launch) {
  const plan::Budget& budget = device_state(launch.kernel().engine).budget;
  try {
    const std::uint64_t margin_bytes = generous_margin_bytes(launch.bound().job, budget);
    return {launch.make_plan(margin_bytes), margin_bytes};
  } catch (const Error&) {
    return {launch.make_plan(budget.alignment_bytes), budget.alignment_bytes};
  }
}

Report run_verified(DeviceLaunch& launch) {
  detail::DeviceState& engine = device_state(launch.kernel().engine);
  const std::lock_guard lock(engine.mutex);
  const auto [plan, margin_bytes] = plan_verified(launch);

  const auto start = std::chrono::steady_clock::now();
  Verifier verifier(launch, plan, margin_bytes);
  launch.start_outputs();
  for (std::size_t slice = 0; slice < plan.slices().size(); ++slice) {
    const Interval steps = plan.slices()[slice].steps;
    for (std::size_t step = steps.begin; step < steps.end; ++step) verifier.verify_step(step);
    exec::check_not_stopped({engine.options.stop}, Error::Stage::running);
    exec::report_progress(engine, {.on_progress = engine.options.on_progress}, slice + 1,
                          plan.slices().size());
  }
  std::vector<Output> written;
  for (std::size_t step = 0; step < plan.step_count(); ++step) {
    for (std::size_t array = 0; array < plan.arrays().size(); ++array) {
      if (!plan.inherits(step, array)) written.push_back({array, {}, plan.windows(step)[array].region});
    }
  }
  launch.clear_unreached_outputs(written);
  Report report = verifier.report();
  report.slices = plan.slices().size();
  report.devices = {{engine.device.info.name, report.slices}};
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  exec::sum_up_time(report);
  return report;
}

bool is_verification_failure(const Error& error) {
  return error.finding().id == FindingId::window_too_narrow ||
         error.finding().id == FindingId::buffer_overrun;
}

}  // namespace clfit::launch
