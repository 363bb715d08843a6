// What clfit adds to a launch, beside hand-written host code that runs the original kernel.
#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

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

/// Plain OpenCL calls on the engine's queue.
class HandWritten {
 public:
  template <class... Arguments>
  HandWritten(const Engine& engine, const char* name, Range range, const Arguments&... arguments)
      : queue_(engine.queue()),
        range_(std::move(range)),
        kernel_(device::make_kernel(device_state(engine).programs.from_source(launch_kernels, ""), name)) {
    set(arguments...);
  }

  template <class... Arguments>
  void set(const Arguments&... arguments) const {
    if constexpr (sizeof...(arguments) > 0) exec::set_arguments(kernel_, arguments...);
  }
  void set_width(std::size_t items) { range_.global[0] = items; }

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

Timed per_launch(const Engine& engine, const std::function<void(int)>& enqueue) {
  constexpr int launches = 1000;
  return [&engine, enqueue] {
    return seconds_of([&] {
             for (int count = 0; count < launches; ++count) enqueue(count);
             clFinish(engine.queue());
           }) /
           launches;
  };
}

/// Each launch has a new range and new scalars, so both sides set all arguments each time.
void measure_new_launches(const Engine& engine, const char* name, Results& results) {
  constexpr std::size_t count = 4096;
  const DeviceArray from(engine, random_values(count, 1));
  const DeviceArray indices(engine, std::vector<int>(count, 7));
  const DeviceArray ours(engine, std::vector<float>(count));
  const DeviceArray theirs(engine, std::vector<float>(count));
  const Kernel kernel(engine, launch_kernels, name);
  HandWritten peer(engine, name, {.global = {256}, .local = {256}});
  const auto items_of = [](int launch) { return std::size_t{256} * (1 + launch % 4); };
  const auto our_launch = [&](int launch) {
    kernel
        .bind({.global = {items_of(launch)}, .local = {256}}, from, indices, ours,
              0.5F * static_cast<float>(launch), launch)
        .enqueue();
  };
  const auto their_launch = [&](int launch) {
    peer.set(from.handle(), indices.handle(), theirs.handle(), 0.5F * static_cast<float>(launch), launch);
    peer.set_width(items_of(launch));
    peer.enqueue(nullptr);
  };
  our_launch(1);
  const std::size_t compilations = device_state(engine).programs.compilations();
  const std::vector<double> seconds =
      median_seconds(std::array{per_launch(engine, our_launch), per_launch(engine, their_launch)}, 9);
  results.add({fmt::format("f32 1024, new range and scalars, {}", name), engine.device().name, "unsliced",
               seconds[0], seconds[1], difference_between(ours.read(), theirs.read()),
               fmt::format("{:+.2f} us a launch, {} compilations", (seconds[0] - seconds[1]) * 1e6,
                           device_state(engine).programs.compilations() - compilations)});
}

void measure_bound_launch(const Engine& engine, Results& results) {
  const Range range{.global = {256}, .local = {256}};
  const DeviceArray from(engine, random_values(256, 1));
  const DeviceArray ours(engine, not_numbers(256));
  const DeviceArray theirs(engine, not_numbers(256));
  const Launch launch = Kernel(engine, launch_kernels, "scale").bind(range, from, ours);
  const HandWritten peer(engine, "scale", range, from.handle(), theirs.handle());
  const std::vector<double> seconds =
      median_seconds(std::array{per_launch(engine, [&](int) { launch.enqueue(); }),
                                per_launch(engine, [&](int) { peer.enqueue(nullptr); })},
                     9);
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

/// The kernel is rewritten as for a slice in the middle of a job, and then run on the peer's buffers. It
/// leaves out the last groups, so that it is a slice, and its time is scaled to the whole range.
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
          launch::resolve_arguments(*built, range, {in(values), out(result)})));
  const HandWritten peer(engine, name, range, from.handle(), to.handle());
  plan::LaunchPlan shifted{{launch.whole_plan().plan.arrays(), {}, {}, ""},
                           {{.starts_at_zero = false}, {.starts_at_zero = false}}};
  const plan::Window whole{{0, count * sizeof(float)}};
  Box most = launch.on_first_device().bound().spec.ids();
  shifted.plan.add_slice(most, std::array{whole, whole});
  Box rest = most;
  const std::size_t d = range.global.size() - 1;
  rest[d].begin = most[d].end -= range.local[d];
  const auto run = [&](const Box& box) {
    std::vector<exec::Command> commands;
    exec::Launcher launcher(device_state(engine).device, commands);
    launch.on_first_device().kernels().launch_box(shifted, 0, box, {std::array{from.handle(), to.handle()}},
                                                  launcher);
    return device_seconds(commands.back().event) * static_cast<double>(count) /
           static_cast<double>(plan::volume_of(box));
  };
  const Timed ours = [&] { return run(most); };
  run(rest);
  const Timed theirs = [&] {
    device::EventHandle event;
    peer.enqueue(&event());
    return device_seconds(event);
  };
  ours();
  result = to.read();
  const std::vector<double> seconds = median_seconds(std::array{ours, theirs}, 9);
  results.add({fmt::format("f32 {}, proved {}", count, name), engine.device().name, "unsliced", seconds[0],
               seconds[1], difference_between(result, to.read())});
}

/// The indices come from a device array, so nothing proves them. Each lies within `reach` of its position.
void measure_guard(const Engine& engine, const char* name, std::size_t count, std::size_t per_item,
                   std::size_t reach, Results& results) {
  std::vector<int> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  std::mt19937 random(count);
  for (std::size_t first = 0; first < count; first += reach)
    std::ranges::shuffle(std::span(positions).subspan(first, std::min(reach, count - first)), random);
  const DeviceArray from(engine, random_values(count, 2));
  const DeviceArray indices(engine, positions);
  const DeviceArray our_result(engine, std::vector<float>(count));
  const DeviceArray their_result(engine, std::vector<float>(count));
  const Range range{.global = {count / per_item}, .local = {256}};
  const auto items = static_cast<int>(range.global[0]);
  const Launch launch =
      Kernel(engine, launch_kernels, name).bind(range, from, indices, our_result, 2.0F, items);
  const HandWritten peer(engine, name, range, from.handle(), indices.handle(), their_result.handle(), 2.0F,
                         items);
  const Timed ours = [&] { return device_seconds(device::EventHandle(launch.enqueue().handle(), true)); };
  const Timed theirs = [&] {
    device::EventHandle event;
    peer.enqueue(&event());
    return device_seconds(event);
  };
  const std::vector<double> seconds = median_seconds(std::array{ours, theirs}, 5);
  results.add({fmt::format("f32 {}, guarded {} within {}", count, name, reach), engine.device().name,
               "unsliced", seconds[0], seconds[1],
               difference_between(our_result.read(), their_result.read())});
}

/// A kernel of 300 lines, with 90 loads in 30 functions.
std::string long_kernel(std::int64_t unique) {
  std::string functions;
  std::string calls;
  for (int index = 0; index < 30; ++index) {
    functions += fmt::format(R"(float term{0}(global const float* a, int x, int n) {{
  float sum = {1}L;
  for (int k = -{0}; k <= {0}; ++k) {{
    const int at = clamp(x + k, 0, n - 1);
    if (at % 3 == 0) sum += sqrt(fabs(a[at]));
    else sum = mad(sum, 0.5f, a[min(at + 1, n - 1)] - a[max(at - 1, 0)]);
  }}
  return sum;
}}
)",
                             index, unique);
    calls += fmt::format("  sum += term{}(a, x, n);\n", index);
  }
  return functions +
         "kernel void k(global const float* a, global float* o, int n) { const int x = get_global_id(0); "
         "float sum = 0;\n" +
         calls + "o[x] = sum; }";
}

/// What reading and analysing a kernel adds to building it, in a new engine each time.
void measure_front_end(const Settings& settings, bool is_new, Results& results) {
  const std::int64_t first = std::chrono::system_clock::now().time_since_epoch().count();
  std::int64_t made = 0;
  const auto timed = [&](bool is_ours) -> Timed {
    return [&, is_ours] {
      const Engine engine({.device = settings.device});
      const DeviceArray<float> from(engine, 256);
      const DeviceArray<float> to(engine, 256);
      const std::string source = long_kernel(first + (is_new ? made++ : is_ours ? 0 : 1));
      return seconds_of([&] {
        if (is_ours) {
          (void)Kernel(engine, source).bind({.global = {256}}, from, to, 256);
        } else {
          (void)device::make_kernel(device_state(engine).programs.from_source(source, ""), "k");
        }
      });
    };
  };
  const std::vector<double> seconds = median_seconds(std::array{timed(true), timed(false)}, 1);
  results.add({is_new ? "300 lines, a new kernel" : "300 lines, the same again",
               Engine({.device = settings.device}).device().name, "build", seconds[0], seconds[1], 0,
               fmt::format("{:+.1f} ms", (seconds[0] - seconds[1]) * 1e3)});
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
    return kernels.at(which).bind({.global = {values.size()}, .local = {256}}, in(values),
                                  out(outputs.at(which)));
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
  const auto wants = [&](std::string_view name) { return name.find(settings.case_text) != name.npos; };
  if (wants("bound launch")) measure_bound_launch(Engine({.device = settings.device}), results);
  for (const char* name : {"axpy", "gather"}) {
    if (wants("new range")) measure_new_launches(Engine({.device = settings.device}), name, results);
  }
  const Engine traced({.device = settings.device, .trace = true});
  const std::size_t width = traced.device().type == DeviceType::cpu ? 4096 : 8192;
  const std::size_t height =
      round_up(static_cast<std::size_t>(std::ceil(static_cast<double>(width) * settings.scale)), 16);
  if (wants("proved")) {
    measure_patch(traced, "scale", {.global = {width * height}, .local = {256}}, results);
    measure_patch(traced, "stencil", {.global = {width, height}, .local = {32, 8}}, results);
    measure_patch(traced, "reverse_groups", {.global = {width * height}, .local = {256}}, results);
  }
  for (const std::size_t reach : {std::size_t{4096}, width * height}) {
    for (const auto& [name, per_item] :
         {std::pair{"gather", 1}, {"gather_sum", 16}, {"scatter", 1}, {"atomic_scatter", 1}}) {
      if (wants("guarded")) measure_guard(traced, name, width * height, per_item, reach, results);
    }
  }
  for (const bool is_new : {true, false}) {
    if (wants("300 lines")) measure_front_end(settings, is_new, results);
  }
  if (wants("plan")) measure_planning(settings, static_cast<std::size_t>(100'000 * settings.scale), results);
}

}  // namespace clfit::bench
