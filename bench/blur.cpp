#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>
#include <stdexcept>

#include "base/element_type.hpp"
#include "bench/peers/blur_peers.hpp"
#include "bench/suites.hpp"
#include "exec/engine_state.hpp"
#include "exec/stream/launcher.hpp"

namespace clfit::bench {
namespace {

template <class Sample>
std::vector<Sample> noise_image(const ImageShape& shape) {
  std::minstd_rand random(1);
  const float step = (std::is_integral_v<Sample> ? 256.0F : 1.0F) / (1U << 24U);
  std::vector<Sample> samples(shape.rows * shape.columns * shape.channels);
  for (Sample& sample : samples) sample = static_cast<Sample>(static_cast<float>(random() >> 7U) * step);
  return samples;
}

/// Returns the relative L2 error against the same filter in f64, sampled at the corners and at random pixels.
template <class Sample>
double blur_error(const BlurCase& image, const std::vector<Sample>& result) {
  const ImageShape& shape = image.shape;
  const auto* source = static_cast<const Sample*>(image.samples);
  const auto at_tap = [&](std::size_t centre, std::size_t tap, std::size_t size) {
    return std::min(centre + tap - std::min(centre + tap, image.taps.size() / 2), size - 1);
  };
  std::mt19937 random(2);
  double difference = 0;
  double size = 0;
  for (std::size_t probe = 0; probe < 1000; ++probe) {
    const std::size_t row = probe < 4 ? probe / 2 * (shape.rows - 1) : random() % shape.rows;
    const std::size_t column = probe < 4 ? probe % 2 * (shape.columns - 1) : random() % shape.columns;
    const auto index = [&](std::size_t y, std::size_t x) {
      return (y * shape.columns + x) * shape.channels + probe % shape.channels;
    };
    double exact = 0;
    for (std::size_t down = 0; down < image.taps.size(); ++down) {
      for (std::size_t along = 0; along < image.taps.size(); ++along) {
        exact += image.taps[down] * image.taps[along] *
                 source[index(at_tap(row, down, shape.rows), at_tap(column, along, shape.columns))];
      }
    }
    difference += std::pow(result[index(row, column)] - exact, 2);
    size += exact * exact;
  }
  return std::sqrt(difference / size);
}

double event_seconds(const device::EventHandle& event) {
  device::check(device::outcome_of(event), "copy an image");
  const auto nanoseconds = [&](cl_profiling_info moment) {
    return device::profiling_info_of(event()).require<cl_ulong>(moment, "read a command's times");
  };
  return static_cast<double>(nanoseconds(CL_PROFILING_COMMAND_END) -
                             nanoseconds(CL_PROFILING_COMMAND_START)) *
         1e-9;
}

/// No blur can beat a plain copy. This is the faster of the runtime's own copy and a kernel that moves 16
/// bytes for each item.
BlurPeer copy_peer(const Engine& traced, cl_mem source, cl_mem target, std::size_t bytes) {
  const std::string text =
      "kernel void copy(global const uint4* from, global uint4* to) {"
      "  to[get_global_id(0)] = from[get_global_id(0)];"
      "}";
  const device::KernelHandle kernel =
      device::make_kernel(device_state(traced).programs.from_source(text, ""), "copy");
  exec::set_arguments(kernel, source, target);
  const std::size_t group_items = std::min<std::size_t>(traced.device().limits.max_work_group_items, 256);
  const exec::Grid grid{.global = {round_up(bytes / 16, group_items), 1, 1}, .local = {group_items, 1, 1}};
  const Timed by_kernel = [=] {
    return event_seconds(exec::enqueue_kernel(device_state(traced).device, kernel, "copy", grid));
  };
  const Timed by_runtime = [=] {
    device::EventHandle event;
    device::check(clEnqueueCopyBuffer(traced.queue(), source, target, 0, 0, bytes, 0, nullptr, &event()),
                  "enqueue a copy");
    return event_seconds(event);
  };
  const std::vector<double> seconds = median_seconds(std::array{by_kernel, by_runtime}, 1);
  const bool is_kernel_faster = seconds[0] < seconds[1];
  return {"copy",
          is_kernel_faster ? by_kernel : by_runtime,
          true,
          {},
          is_kernel_faster ? "a kernel" : "clEnqueueCopyBuffer"};
}

std::vector<BlurPeer> filter_peers([[maybe_unused]] const DeviceInfo& device,
                                   [[maybe_unused]] const BlurCase& image) {
  std::vector<BlurPeer> peers;
#ifdef CLFIT_HAS_OPENCV
  if (device.type == DeviceType::cpu) peers = opencv_cpu_peers(image);
  peers.push_back(opencv_opencl_peer(image, device));
#endif
#ifdef CLFIT_HAS_NPP
  if (device.vendor.starts_with("NVIDIA")) peers.push_back(npp_peer(image));
#endif
  return peers;
}

template <class Sample>
void measure_blurs(const Engine& engine, const Engine& traced, const ImageShape& shape,
                   std::initializer_list<double> sigmas, Results& results) {
  const std::vector<Sample> samples = noise_image<Sample>(shape);
  // The copy kernel's last group may run past the image.
  const std::size_t capacity = samples.size() + 4096;
  const DeviceArray<Sample> source(engine, capacity);
  const DeviceArray<Sample> target(engine, capacity);
  const DeviceArray<Sample> traced_source(traced, capacity);
  const DeviceArray<Sample> traced_target(traced, capacity);
  source.write(samples);
  traced_source.write(samples);
  const BlurPeer copy =
      copy_peer(traced, traced_source.handle(), traced_target.handle(), samples.size() * sizeof(Sample));
  const double error_limit = std::is_integral_v<Sample> ? 5e-3 : 1e-5;
  std::vector<Sample> result(samples.size());

  for (const double sigma : sigmas) {
    const Gaussian gaussian{sigma, sigma, Border::nearest};
    const BlurCase image{detail::kind_of<Sample>(), shape, sigma, detail::separable_form(gaussian).taps_x,
                         samples.data()};
    const auto ours = [&] {
      return blur(engine, ImageView(source, shape), ImageView(target, shape), gaussian);
    };
    std::vector<Timed> contestants{
        [&] { return seconds_of(ours); },
        [&] {
          const Report report =
              blur(traced, ImageView(traced_source, shape), ImageView(traced_target, shape), gaussian);
          return report.trace.back().end_seconds - report.trace.front().start_seconds;
        }};
    std::vector<BlurPeer> peers = filter_peers(traced.device(), image);
    peers.push_back(copy);
    for (const BlurPeer& peer : peers) contestants.push_back(peer.run);
    const std::vector<double> seconds =
        median_seconds(contestants, traced.device().type == DeviceType::cpu ? 2 : 5);

    // The target is refilled with noise, so that a run which wrote nothing would fail the check.
    target.write(samples);
    ours();
    target.read(result);
    const double error = blur_error(image, result);
    const std::string name = fmt::format("{} {}x{}{} sigma {}", kind_name(image.kind), shape.columns,
                                         shape.rows, shape.channels == 3 ? " RGB" : "", sigma);
    for (std::size_t index = 0; index < peers.size(); ++index) {
      const BlurPeer& peer = peers[index];
      if (peer.read_result) {
        peer.read_result(result.data());
        if (!(blur_error(image, result) < (std::is_integral_v<Sample> ? 2e-2 : 1e-5)))
          throw std::runtime_error(peer.name + " gave a wrong image");
      }
      results.add({name, traced.device().name, peer.name, seconds[peer.is_timed_by_events ? 1 : 0],
                   seconds[2 + index], error, peer.note, error_limit});
    }
  }
}

}  // namespace

void run_blur_suite(const Settings& settings, Results& results) {
  const Engine engine({.device = settings.device});
  // Beside the copy, both sides are timed by OpenCL's events, which takes an engine that traces.
  const Engine traced({.device = settings.device, .trace = true});
  const auto scaled = [&](double pixels) {
    return static_cast<std::size_t>(std::sqrt(settings.scale) * pixels);
  };
  const std::size_t side = scaled(traced.device().type == DeviceType::cpu ? 4096 : 16384);
  measure_blurs<float>(engine, traced, {side, side}, {1, 2, 5}, results);
  measure_blurs<float>(engine, traced, {side, side - 1}, {2}, results);
  measure_blurs<std::uint8_t>(engine, traced, {scaled(2160), scaled(3840), 3}, {2}, results);
  // This filter is too wide for the fused GPU kernel, so it measures the two passes.
  measure_blurs<float>(engine, traced, {side / 4, side / 4}, {40}, results);
}

}  // namespace clfit::bench
