// The tunable parameters of the fused filter kernels. Each float type of the sums is tuned on its own.
#include <cmath>
#include <vector>

#include "clfit/blur.hpp"
#include "ops/blur/kernels.hpp"

namespace clfit::ops {
namespace {

/// Blurs a linear ramp. A blur leaves that unchanged away from the borders, which makes the result easy to
/// check.
template <class Real>
TuningBenchmark blur_benchmark(const Engine& engine, double scale) {
  constexpr std::size_t radius = 8;
  const auto side = static_cast<std::size_t>(16384 * std::sqrt(scale)) / 4 * 4;
  const DeviceArray<Real> source(engine, side * side);
  const DeviceArray<Real> target(engine, side * side);
  std::vector<Real> plane(side * side);
  for (std::size_t row = 0; row < side; ++row) {
    for (std::size_t column = 0; column < side; ++column)
      plane[row * side + column] = static_cast<Real>(2 * row + column);
  }
  source.write(plane);
  const auto run = [=] {
    return blur(engine, ImageView(source, {side, side}), ImageView(target, {side, side}), {2, 2});
  };
  const auto check = [=] {
    bool is_right = true;
    std::vector<Real> samples(side);
    for (std::size_t row = radius; row + radius < side; row += side / 61) {
      target.read(samples, row * side);
      for (std::size_t column = radius; column + radius < side; ++column)
        is_right &= std::abs(samples[column] - static_cast<Real>(2 * row + column)) < 0.1;
      target.write(std::vector<Real>(side), row * side);
    }
    return is_right;
  };
  return {run, check};
}

TuningBenchmark make_blur_benchmark(const Engine& engine, TypeKind kind, double scale) {
  return kind == TypeKind::f32 ? blur_benchmark<float>(engine, scale) : blur_benchmark<double>(engine, scale);
}

}  // namespace

const Tunable& blur_cpu_tunable() {
  static const Tunable tunable{
      "blur-cpu",
      {{"block_samples", {256, 512, 1024, 2048}}, {"groups_per_unit", {2, 4, 8, 16}}},
      [](const Parameters&, TypeKind, const Target& target) { return target.is_cpu(); },
      make_blur_benchmark};
  return tunable;
}

const Tunable& blur_gpu_tunable() {
  // A group or a batch that is too large for the device is made smaller when the kernel is shaped.
  static const Tunable tunable{
      "blur-gpu",
      {{"group_items", {64, 128, 256}},
       {"batch_rows", {2, 4, 6, 8}},
       {"groups_per_unit", {2, 3, 4, 6, 8, 12, 16}}},
      [](const Parameters&, TypeKind, const Target& target) { return !target.is_cpu(); },
      make_blur_benchmark};
  return tunable;
}

}  // namespace clfit::ops
