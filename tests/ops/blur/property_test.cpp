#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>
#include <random>

#include "exec/executor.hpp"
#include "ops/blur/kernels.hpp"
#include "ops/blur/operation.hpp"
#include "support/cut_again.hpp"
#include "support/effort.hpp"
#include "support/property.hpp"

namespace clfit::test {
namespace {

/// Where a position lands, found by folding it back one edge at a time; -1 for a zero.
long folded(long position, long size, Border border) {
  while (position < 0 || position >= size) {
    const bool before = position < 0;
    if (border == Border::constant) return -1;
    if (border == Border::nearest || size == 1) return before ? 0 : size - 1;
    if (border == Border::wrap) position += before ? size : -size;
    if (border == Border::reflect) position = before ? -1 - position : 2 * size - 1 - position;
    if (border == Border::mirror) position = before ? -position : 2 * size - 2 - position;
  }
  return position;
}

/// Filters one axis of packed samples: `size` pixels, `stride` samples apart.
std::vector<long double> correlated(const std::vector<long double>& samples, const std::vector<double>& taps,
                                    Border border, long size, long stride) {
  const auto tap_count = static_cast<long>(taps.size());
  std::vector<long double> sums(samples.size());
  for (long index = 0; index < static_cast<long>(samples.size()); ++index) {
    const long position = index / stride % size;
    for (long tap = 0; tap < tap_count; ++tap) {
      const long from = folded(position + tap - tap_count / 2, size, border);
      if (from >= 0) sums[index] += taps[tap] * samples[index + (from - position) * stride];
    }
  }
  return sums;
}

/// Lopsided and partly negative, so that a flipped filter shows and integers overflow both ways.
std::vector<double> random_taps(std::size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> uniform(-2, 4);
  std::vector<double> taps(count);
  for (double& tap : taps) tap = uniform(random) / static_cast<double>(count);
  return taps;
}

template <class Sample>
struct RandomImage {
  static constexpr double largest = std::is_integral_v<Sample> ? std::numeric_limits<Sample>::max() : 1;
  /// Fills the gaps between rows, and a target before it is written.
  static constexpr Sample poison = std::is_integral_v<Sample> ? 77 : std::numeric_limits<Sample>::quiet_NaN();

  RandomImage(const ImageShape& size, std::size_t stride_multiple)
      : shape{size.rows, size.columns, size.channels,
              round_up(size.columns * size.channels, stride_multiple)},
        samples(shape.rows * shape.row_stride_samples, poison) {}

  void fill(unsigned seed) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<double> uniform(std::is_signed_v<Sample> ? -largest : 0, largest);
    for (std::size_t index = 0; index < samples.size(); ++index) {
      if (!is_gap(index)) samples[index] = static_cast<Sample>(uniform(random));
    }
  }
  [[nodiscard]] bool is_gap(std::size_t index) const {
    return index % shape.row_stride_samples >= shape.columns * shape.channels;
  }
  [[nodiscard]] std::vector<Sample> packed() const {
    std::vector<Sample> result;
    for (std::size_t index = 0; index < samples.size(); ++index) {
      if (!is_gap(index)) result.push_back(samples[index]);
    }
    return result;
  }
  [[nodiscard]] bool has_clean_gaps() const {
    for (std::size_t index = 0; index < samples.size(); ++index) {
      if (is_gap(index) && samples[index] != poison && !std::isnan(samples[index])) return false;
    }
    return true;
  }

  ImageShape shape;
  std::vector<Sample> samples;
};

template <class Sample>
void assert_is_filtered(const RandomImage<Sample>& source, const SeparableFilter& filter,
                        const std::vector<Sample>& result) {
  const std::vector<Sample> packed = source.packed();
  const auto columns = static_cast<long>(source.shape.columns);
  const auto channels = static_cast<long>(source.shape.channels);
  const std::vector<long double> exact =
      correlated(correlated({packed.begin(), packed.end()}, filter.taps_x, filter.border, columns, channels),
                 filter.taps_y, filter.border, static_cast<long>(source.shape.rows), columns * channels);
  const bool in_f64 = ops::real_kind_for(detail::kind_of<Sample>()) == TypeKind::f64;
  const long double tolerance =
      (in_f64 ? 1e-14 : 4e-6) * RandomImage<Sample>::largest + (std::is_integral_v<Sample> ? 0.5 : 0);
  for (std::size_t index = 0; index < exact.size(); ++index) {
    const long double expected = std::clamp<long double>(exact[index], std::numeric_limits<Sample>::lowest(),
                                                         std::numeric_limits<Sample>::max());
    if (!(std::abs(result[index] - expected) <= tolerance))
      RC_FAIL("sample " + std::to_string(index) + " is " + std::to_string(result[index]) + ", not " +
              std::to_string(expected));
  }
}

template <class Sample>
std::vector<Sample> filter_as_stream(const Engine& engine, const SeparableFilter& filter,
                                     const RandomImage<Sample>& source) {
  const std::vector<Sample> packed = source.packed();
  const std::size_t row_samples = source.shape.columns * source.shape.channels;
  std::vector<Sample> result;
  std::size_t rows_read = 0;
  const ops::RowStream stream{[&](std::size_t /*page*/, const Interval& rows, std::byte* to) {
                                RC_ASSERT(rows.end <= source.shape.rows);
                                rows_read += rows.size();
                                std::memcpy(to, &packed[rows.begin * row_samples],
                                            rows.size() * row_samples * sizeof(Sample));
                              },
                              [&](std::span<const std::byte> rows) {
                                const auto* first = reinterpret_cast<const Sample*>(rows.data());
                                const std::size_t count = rows.size() / sizeof(Sample);
                                result.insert(result.end(), first, first + count);
                              }};
  const ops::PageFormat page{
      source.shape.rows, source.shape.columns, {detail::kind_of<Sample>(), source.shape.channels}, filter};
  exec::execute(
      engine, std::make_shared<ops::BlurOperation>(ops::ImageStack{{ops::checked_page(page)}, {0}}, stream));
  RC_ASSERT(rows_read <= 2 * source.shape.rows);
  return result;
}

/// Each of the two images is on the host or on the device, by chance.
template <class Sample>
std::vector<Sample> filter_as_arrays(const Engine& engine, const SeparableFilter& filter,
                                     const RandomImage<Sample>& source, RandomImage<Sample> target,
                                     const std::array<bool, 2>& on_device) {
  std::optional<DeviceArray<Sample>> device_source;
  std::optional<DeviceArray<Sample>> device_target;
  if (on_device[0]) device_source.emplace(engine, source.samples);
  if (on_device[1]) device_target.emplace(engine, target.samples);
  const Report report =
      detail::make_filter_job(
          engine,
          {device_source ? detail::storage_of(*device_source) : detail::storage_of(source.samples),
           source.shape, detail::kind_of<Sample>()},
          {device_target ? detail::storage_of(*device_target) : detail::storage_of(target.samples),
           target.shape, detail::kind_of<Sample>()},
          filter)
          .run();
  RC_ASSERT(report.peak_device_bytes <= device_state(engine).options.memory_bytes ||
            device_state(engine).options.memory_bytes == 0U);
  if (device_target) target.samples = device_target->read();
  RC_ASSERT(target.has_clean_gaps());
  return target.packed();
}

/// The GPU kernel is built anew for each filter and count of channels, so a test of it fixes those.
struct FixedFilter {
  std::size_t taps_x;
  std::size_t taps_y;
  std::size_t channels;
};

template <class Sample>
void check_filters(const std::optional<FixedFilter>& for_gpu) {
  const unsigned size = is_simulated() ? 1 : 4;
  // It holds the context, and so the programs, for all the cases.
  const Engine unlimited_engine;
  DeviceInfo device = unlimited_engine.device();
  device.type = for_gpu ? DeviceType::gpu : DeviceType::cpu;
  // Small groups make a small image several groups wide.
  if (is_simulated()) device.limits.max_work_group_items = 16;
  const auto shape_kernels = [&](const Engine& engine) {
    ops::Tuning::of(device_state(engine)) =
        ops::Tuning({device, {}, ops::Tuning::of(device_state(engine)).target().native_vector_bytes});
  };
  shape_kernels(unlimited_engine);

  check_property(is_simulated() ? 6 : 50, [&] {
    const auto draw_taps = [&] {
      return draw(0, 9) == 0 && !is_simulated() ? draw(1U, 600U) : draw(1U, 6 * size);
    };
    const FixedFilter fixed = for_gpu ? *for_gpu : FixedFilter{draw_taps(), draw_taps(), draw(1U, 6U)};
    const SeparableFilter separable{random_taps(fixed.taps_x, 1), random_taps(fixed.taps_y, 2),
                                    static_cast<Border>(draw(0, 4))};
    const bool is_long = draw(0, 5) == 0 && fixed.taps_x + fixed.taps_y < 100;
    const ImageShape shape{draw(1U, draw(0, 3) == 0 || is_long ? 4 : 12 * size),
                           draw(1U, is_long           ? 200 * size
                                    : draw(0, 3) == 0 ? 4
                                                      : 20 * size),
                           fixed.channels};
    RandomImage<Sample> source(shape, 1U << draw(0U, 3U));
    source.fill(draw(0U, 1000U));
    const RandomImage<Sample> target(shape, 1U << draw(0U, 3U));

    const std::vector<Sample> whole =
        filter_as_arrays(unlimited_engine, separable, source, target, {false, false});
    assert_is_filtered(source, separable, whole);

    const bool streams = draw(0, 2) == 0;
    const std::array on_device{!streams && draw(0, 2) == 0, !streams && draw(0, 2) == 0};
    const std::uint64_t array_bytes = std::max(source.samples.size(), target.samples.size()) * sizeof(Sample);
    const std::uint64_t unit_bytes = device.limits.alignment_bytes + (fixed.taps_x + fixed.taps_y) * 32;
    const std::uint64_t held_bytes = round_up(array_bytes, device.limits.alignment_bytes);
    const Engine tight(
        unlimited_engine.queue(),
        {.memory_bytes = unit_bytes * draw(10U, 60U) + (on_device[0] + on_device[1]) * held_bytes,
         .max_alloc_bytes =
             std::max(unit_bytes * draw(3U, 30U), on_device[0] || on_device[1] ? held_bytes : 0),
         .transfer = draw(0, 1) == 0 ? Transfer::copy : Transfer::automatic});
    shape_kernels(tight);
    const std::vector<Sample> sliced = streams
                                           ? filter_as_stream(tight, separable, source)
                                           : filter_as_arrays(tight, separable, source, target, on_device);
    RC_ASSERT(sliced.size() == whole.size());
    const bool has_same_bits = std::memcmp(sliced.data(), whole.data(), whole.size() * sizeof(Sample)) == 0;
    RC_ASSERT(has_same_bits);
    if (is_simulated()) return;
    assert_same_bits_when_cut_again(
        unlimited_engine, device_state(tight).options, whole, [&](const Engine& other) {
          shape_kernels(other);
          return filter_as_arrays(other, separable, source, target, {false, false});
        });
  });
}

// Each type costs several kernel builds. The command's tests cover the other types.
TEST(Filters, MatchTheReferenceAndThemselvesInF32OnCpus) { check_filters<float>(std::nullopt); }

/// PoCL takes half a minute to build a GPU's kernel, so on a CPU these run the CPU's once more. CTest runs
/// them on Oclgrind too.
template <class Sample>
void check_gpu_filters(const FixedFilter& fixed) {
  if (is_simulated() || Engine().device().type != DeviceType::cpu) return check_filters<Sample>(fixed);
  check_filters<Sample>(std::nullopt);
}
TEST(Filters, MatchTheReferenceAndThemselvesInU8) { check_gpu_filters<std::uint8_t>({7, 4, 3}); }
TEST(Filters, MatchTheReferenceAndThemselvesInF64) { check_gpu_filters<double>({4, 5, 1}); }

}  // namespace
}  // namespace clfit::test
