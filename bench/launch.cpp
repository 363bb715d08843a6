// What clfit adds to a launch, beside hand-written host code that runs the unpatched kernel.
#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <limits>

#include "bench/sparse_matrices.hpp"
#include "bench/suites.hpp"
#include "clfit/kernel.hpp"
#include "exec/engine_state.hpp"
#include "launch/prepared_launch.hpp"
#include "launch/untyped/resolve.hpp"

namespace clfit::bench {
namespace {

constexpr const char* launch_kernels =
#include "launch.cl.inc"
    ;

/// Plain OpenCL calls on the engine's queue. The arguments are set once.
class HandWritten {
 public:
  HandWritten(const Engine& engine, const char* name, Range range, cl_mem from, cl_mem to)
      : queue_(engine.queue()),
        range_(std::move(range)),
        kernel_(device::make_kernel(device_state(engine).programs.from_source(launch_kernels, ""), name)) {
    exec::set_arguments(kernel_, from, to);
  }

  void enqueue(cl_event* event) const {
    device::check(clEnqueueNDRangeKernel(queue_, kernel_(), range_.global.size(), nullptr,
                                         range_.global.data(), range_.local.data(), 0, nullptr, event),
                  "launch the peer's kernel");
  }

 private:
  cl_command_queue queue_;
  Range range_;
  device::KernelHandle kernel_;
};

double difference_between(const std::vector<float>& result, const std::vector<float>& expected) {
  double difference = 0;
  double size = 0;
  for (std::size_t at = 0; at < result.size(); ++at) {
    difference += (double{result[at]} - expected[at]) * (double{result[at]} - expected[at]);
    size += double{expected[at]} * expected[at];
  }
  return std::sqrt(difference / size);
}

std::vector<float> not_numbers(std::size_t count) {
  return std::vector<float>(count, std::numeric_limits<float>::quiet_NaN());
}

void measure_bound_launch(const Engine& engine, Results& results) {
  const Range range{.global = {256}, .local = {256}};
  const DeviceArray from(engine, random_values(256, 1));
  const DeviceArray ours(engine, not_numbers(256));
  const DeviceArray theirs(engine, not_numbers(256));
  const Launch launch = Kernel(engine, launch_kernels, "scale").bind(range, from, ours);
  const HandWritten peer(engine, "scale", range, from.handle(), theirs.handle());
  const auto per_launch = [&](const std::function<void()>& enqueue) -> Timed {
    constexpr int launches = 1000;
    return [&engine, enqueue] {
      return seconds_of([&] {
               for (int count = 0; count < launches; ++count) enqueue();
               clFinish(engine.queue());
             }) /
             launches;
    };
  };
  const std::vector<double> seconds = median_seconds(
      std::array{per_launch([&] { launch.enqueue(); }), per_launch([&] { peer.enqueue(nullptr); })}, 9);
  results.add({"f32 256, bound launch", engine.device().name, "unsliced", seconds[0], seconds[1],
               difference_between(ours.read(), theirs.read()),
               fmt::format("{:+.2f} us a launch", (seconds[0] - seconds[1]) * 1e6)});
}

double device_seconds(const device::EventHandle& event) {
  device::check(device::outcome_of(event), "run a kernel");
  const auto at = [&](cl_profiling_info moment) {
    return device::profiling_info_of(event()).require<cl_ulong>(moment, "time a kernel");
  };
  return static_cast<double>(at(CL_PROFILING_COMMAND_END) - at(CL_PROFILING_COMMAND_START)) * 1e-9;
}

/// The patched kernel is bound to host arrays, so it has all its biases, and then run on the peer's buffers.
void measure_patch(const Engine& engine, const char* name, const Range& range, Results& results) {
  const std::size_t count = range.global[0] * (range.global.size() > 1 ? range.global[1] : 1);
  const std::vector<float> values = random_values(count, 2);
  std::vector<float> result = not_numbers(count);
  const DeviceArray from(engine, values);
  const DeviceArray to(engine, result);
  const auto built = detail::KernelState::from_source(engine, launch_kernels, "launch.cl", name, {});
  const detail::PreparedLaunch launch(
      built, range,
      std::make_shared<const std::vector<detail::ArgumentData>>(
          launch::resolve_arguments(*built, range, std::array{in(values), out(result)})));
  const HandWritten peer(engine, name, range, from.handle(), to.handle());
  const Timed ours = [&] {
    std::vector<exec::Command> commands;
    exec::Launcher launcher(device_state(engine).device, commands);
    launch.on_first_device().kernels().launch_box(launch.whole_plan(), 0, launch.whole_plan().plan.box(0),
                                                  {std::array{from.handle(), to.handle()}}, launcher);
    return device_seconds(commands.back().event);
  };
  const Timed theirs = [&] {
    device::EventHandle event;
    peer.enqueue(&event());
    return device_seconds(event);
  };
  ours();
  result = to.read();
  const std::vector<double> seconds = median_seconds(std::array{ours, theirs}, 9);
  results.add({fmt::format("f32 {}, patched {}", count, name), engine.device().name, "unsliced", seconds[0],
               seconds[1], difference_between(result, to.read())});
}

/// A slice of 256 floats for each of `slice_count`; the peer is the same job as one slice.
void measure_planning(const Settings& settings, std::size_t slice_count, Results& results) {
  const std::vector<float> values = random_values(256 * slice_count, 3);
  std::array outputs{not_numbers(values.size()), not_numbers(values.size())};
  const std::array engines{Engine({.device = settings.device, .max_alloc_bytes = 1024}),
                           Engine({.device = settings.device})};
  // A text that no cache has seen, so that every compilation is counted.
  const std::string source = fmt::format("{}\nconstant long unique = {};", launch_kernels,
                                         std::chrono::system_clock::now().time_since_epoch().count());
  const std::array kernels{Kernel(engines[0], source, "scale"),
                           Kernel(engines[1], source + "constant int other = 0;", "scale")};
  const auto bind = [&](std::size_t which) {
    return kernels.at(which).bind({.global = {values.size()}, .local = {256}}, in(values, ids::x),
                                  out(outputs.at(which), ids::x));
  };
  const auto timed = [&](std::size_t which) -> Timed {
    return [&, which] { return seconds_of([&] { (void)bind(which); }); };
  };
  const std::vector<double> seconds = median_seconds(std::array{timed(0), timed(1)}, 1);
  const Report report = bind(0).run();
  bind(1).run();
  results.add(
      {fmt::format("f32 {}, plan {} slices", values.size(), report.slices), engines[0].device().name,
       "unsliced", seconds[0], seconds[1], difference_between(outputs[0], outputs[1]),
       fmt::format("{} compilations sliced, {} unsliced", device_state(engines[0]).programs.compilations(),
                   device_state(engines[1]).programs.compilations())});
}

}  // namespace

void run_launch_suite(const Settings& settings, Results& results) {
  measure_bound_launch(Engine({.device = settings.device}), results);
  const Engine traced({.device = settings.device, .trace = true});
  const std::size_t width = traced.device().type == DeviceType::cpu ? 4096 : 8192;
  const std::size_t height =
      round_up(static_cast<std::size_t>(std::ceil(static_cast<double>(width) * settings.scale)), 8);
  measure_patch(traced, "scale", {.global = {width * height}, .local = {256}}, results);
  measure_patch(traced, "stencil", {.global = {width, height}, .local = {32, 8}}, results);
  measure_patch(traced, "reverse_groups", {.global = {width * height}, .local = {256}}, results);
  measure_planning(settings, static_cast<std::size_t>(100'000 * settings.scale), results);
}

}  // namespace clfit::bench
