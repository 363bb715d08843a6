// Jobs in host memory on several devices, beside the strongest of them alone.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "bench/sparse_matrices.hpp"
#include "bench/suites.hpp"
#include "clfit/clfit.hpp"

namespace clfit::bench {
namespace {

constexpr const char* devices_kernels =
#include "devices.cl.inc"
    ;

class DevicesSuite {
 public:
  DevicesSuite(const Settings& settings, Results& results)
      : results_(results),
        all_({.device = settings.device.empty() ? "all" : settings.device}),
        alone_({.device = index_of(all_.device())}),
        scale_(settings.scale),
        is_gpu_(all_.device().type == DeviceType::gpu) {}

  void measure_kernel(int rounds, std::size_t items) {
    items = scaled_items(items);
    const std::vector<float> from = random_values(items, 1);
    std::vector<float> to(items);
    compare(
        fmt::format("f32 {} items of {} rounds", items, rounds), to, {},
        [&](const Engine& engine) {
          return [launch = Kernel(engine, devices_kernels, "cosines")
                               .bind({.global = {items}, .local = {256}}, in(from, ids::x),
                                     overwrite(to, ids::x), rounds)] { return launch.run(); };
        },
        [&](std::size_t at) {
          double sum = 0;
          for (int round = 0; round < rounds; ++round)
            sum += std::cos(from[at] + round / static_cast<double>(rounds));
          return sum;
        });
  }

  void measure_update(std::size_t items) {
    const std::vector<float> start = random_values(scaled_items(items), 1);
    std::vector<float> numbers = start;
    compare(
        fmt::format("f32 {} items, in place", numbers.size()), numbers, start,
        [&](const Engine& engine) {
          return [launch = Kernel(engine, devices_kernels, "reflect")
                               .bind({.global = {numbers.size()}, .local = {256}}, inout(numbers, ids::x))] {
            return launch.run();
          };
        },
        [&](std::size_t at) { return 1.0 - start[at]; });
  }

  void measure_gemm(std::size_t side) {
    side = static_cast<std::size_t>(static_cast<double>(side) * std::cbrt(scale_));
    const std::vector<float> a = random_values(side * side, 2);
    const std::vector<float> b = random_values(side * side, 3);
    std::vector<float> c(side * side);
    compare(
        fmt::format("f32 {}, dense multiply", side), c, {},
        [&](const Engine& engine) {
          return [&, engine] {
            return gemm(engine, DenseView<const float>(a, {side, side}),
                        DenseView<const float>(b, {side, side}), DenseView<float>(c, {side, side}));
          };
        },
        [&](std::size_t at) {
          double sum = 0;
          for (std::size_t term = 0; term < side; ++term)
            sum += double{a[at / side * side + term]} * b[term * side + at % side];
          return sum;
        });
  }

  [[nodiscard]] bool is_gpu() const { return is_gpu_; }

 private:
  using Job = std::function<Report()>;

  [[nodiscard]] std::size_t scaled_items(std::size_t items) const {
    return std::max<std::size_t>(static_cast<std::size_t>(static_cast<double>(items) * scale_) / 256, 1) *
           256;
  }

  static std::string index_of(const DeviceInfo& device) {
    const std::vector<DeviceInfo> known = devices();
    const auto has_name = [&](const DeviceInfo& other) { return other.name == device.name; };
    return std::to_string(std::find_if(known.begin(), known.end(), has_name) - known.begin());
  }

  /// `start` is what a job that updates `output` needs in it; empty for any other.
  void compare(const std::string& name, std::vector<float>& output, std::span<const float> start,
               const std::function<Job(const Engine&)>& prepare,
               const std::function<double(std::size_t)>& exact_at) {
    const Job shared = prepare(all_);
    const Job alone = prepare(alone_);
    const std::array<Timed, 2> contestants{[&] { return seconds_of(shared); },
                                           [&] { return seconds_of(alone); }};
    const std::vector<double> seconds = median_seconds(contestants, 1);

    std::fill(output.begin(), output.end(), std::numeric_limits<float>::quiet_NaN());
    std::copy(start.begin(), start.end(), output.begin());
    const Report report = shared();
    double difference = 0;
    double size = 0;
    for (std::size_t at = 0; at < output.size(); at += output.size() / 500 + 1) {
      const double exact = exact_at(at);
      difference += (output[at] - exact) * (output[at] - exact);
      size += exact * exact;
    }
    std::string note = "slices:";
    for (const DeviceShare& share : report.devices)
      note += fmt::format(" {} on {};", share.slices, share.name);
    note.pop_back();
    results_.add(
        {name, all_.device().name, "alone", seconds[0], seconds[1], std::sqrt(difference / size), note});
  }

  Results& results_;
  Engine all_;
  Engine alone_;
  double scale_;
  bool is_gpu_;
};

}  // namespace

void run_devices_suite(const Settings& settings, Results& results) {
  DevicesSuite suite(settings, results);
  suite.measure_kernel(suite.is_gpu() ? 16384 : 256, suite.is_gpu() ? 1U << 24U : 1U << 18U);
  suite.measure_kernel(1, suite.is_gpu() ? 1U << 28U : 1U << 24U);
  suite.measure_update(suite.is_gpu() ? 1U << 29U : 1U << 24U);
  suite.measure_gemm(suite.is_gpu() ? 16384 : 3072);
}

}  // namespace clfit::bench
