// Jobs in ordinary host memory that are eight times the budget or more. Across a bus the peer is the pinned
// transfer of the fewest bytes that the job needs; on a device that shares the host's memory it is the same
// job with no limit.
#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <memory>
#include <numeric>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "base/host/parallel.hpp"
#include "bench/bus.hpp"
#include "bench/sparse_matrices.hpp"
#include "bench/suites.hpp"
#include "clfit/clfit.hpp"
#include "io/file/memory.hpp"

namespace clfit::bench {
namespace {

constexpr const char* stream_kernels =
#include "launch.cl.inc"
    ;

constexpr const char* window_kernels =
#include "windows.cl.inc"
    ;

constexpr double square(double value) { return value * value; }

/// Pageable floats, filled and checked on all cores.
class HostFloats {
 public:
  explicit HostFloats(std::size_t count)
      : count_(count), floats_(std::make_unique_for_overwrite<float[]>(count)) {}

  static float random_at(std::size_t position) {
    return static_cast<float>(position * 0x9E3779B97F4A7C15U >> 40U) * 0x1p-24F;
  }

  [[nodiscard]] std::span<float> span() const { return {floats_.get(), count_}; }
  void fill_randomly() const {
    for_each_block([&](std::size_t at, std::size_t) { floats_[at] = random_at(at); });
  }
  void poison() const {
    for_each_block(
        [&](std::size_t at, std::size_t) { floats_[at] = std::numeric_limits<float>::quiet_NaN(); });
  }
  void copy_from(const HostFloats& other) const {
    parallel_for(divide_up(count_, block_floats), [&](std::size_t block) {
      const std::size_t first = block * block_floats;
      std::copy_n(&other.floats_[first], std::min(block_floats, count_ - first), &floats_[first]);
    });
  }
  /// Relative L2, against three times the random values.
  [[nodiscard]] double error_of_scaling() const {
    std::vector<double> squares(divide_up(count_, block_floats));
    for_each_block([&](std::size_t at, std::size_t block) {
      squares[block] += square(floats_[at] - 3.0 * random_at(at));
    });
    // The mean square of three times a number that is uniform in [0, 1) is 3.
    return std::sqrt(std::accumulate(squares.begin(), squares.end(), 0.0) /
                     (3.0 * static_cast<double>(count_)));
  }

 private:
  static constexpr std::size_t block_floats = 1U << 22U;

  template <class Visitor>
  void for_each_block(Visitor visit) const {
    parallel_for(divide_up(count_, block_floats), [&](std::size_t block) {
      for (std::size_t at = block * block_floats; at < std::min(count_, (block + 1) * block_floats); ++at)
        visit(at, block);
    });
  }

  std::size_t count_;
  std::unique_ptr<float[]> floats_;
};

/// Relative L2, on a sample of the pixels away from the edges, for a blur of the random values.
double blur_error(std::span<const float> result, const ImageShape& shape, const Gaussian& gaussian) {
  const std::vector<double> taps = detail::separable_form(gaussian).taps_x;
  double difference = 0;
  double size = 0;
  for (std::size_t row = 0; row + taps.size() < shape.rows; ++row) {
    const std::size_t corner = row * shape.columns + row * 7919 % (shape.columns - taps.size());
    double exact = 0;
    for (std::size_t tap = 0; tap < taps.size() * taps.size(); ++tap) {
      const std::size_t down = tap / taps.size();
      const std::size_t across = tap % taps.size();
      exact += taps[down] * taps[across] * HostFloats::random_at(corner + down * shape.columns + across);
    }
    difference += std::pow(result[corner + taps.size() / 2 * (shape.columns + 1)] - exact, 2);
    size += exact * exact;
  }
  return std::sqrt(difference / size);
}

std::string rate_note(const Report& report, double seconds) {
  return fmt::format("{} slices, {:.1f} GB/s up, {:.1f} down", report.slices,
                     static_cast<double>(report.uploaded_bytes) / seconds / 1e9,
                     static_cast<double>(report.downloaded_bytes) / seconds / 1e9);
}

class StreamSuite {
 public:
  StreamSuite(const Settings& settings, Results& results)
      : settings_(settings), results_(results), unlimited_({.device = settings.device}) {
    if (!unlimited_.device().limits.shares_host_memory) bus_.emplace(unlimited_);
  }

  [[nodiscard]] bool has_bus() const { return bus_.has_value(); }

  /// Reads `size_bytes` and writes as many.
  void measure_element_wise(std::uint64_t size_bytes, std::uint64_t budget_bytes) {
    const HostFloats from(round_up(scaled(size_bytes) / sizeof(float), 256));
    const HostFloats to(from.span().size());
    from.fill_randomly();
    const Range range{.global = {from.span().size()}};
    const std::string name = fmt::format("f32 {}, element-wise", format_bytes(from.span().size_bytes()));
    const Timed ours = compare(
        name, scaled(budget_bytes), {from.span().size_bytes(), to.span().size_bytes()}, [&] { to.poison(); },
        [&] { return to.error_of_scaling(); },
        [&](const Engine& engine) {
          return [launch =
                      Kernel(engine, stream_kernels, "scale").bind(range, in(from.span()), out(to.span()))] {
            return launch.run();
          };
        });
    if (bus_) {
      // Staging copies every byte once in each direction, so two such copies are its ceiling.
      const auto copy = [&] { to.copy_from(from); };
      const double copy_seconds = std::min(seconds_of(copy), seconds_of(copy));
      results_.add({name, unlimited_.device().name, "memcpy", ours(), 2 * copy_seconds, to.error_of_scaling(),
                    "two copies in host memory, on all cores"});
    }
    if (!bus_ || from.span().size_bytes() > unlimited_.device().limits.max_alloc_bytes) return;

    const DeviceArray<float> device_from(unlimited_, from.span().size());
    const DeviceArray<float> device_to(unlimited_, from.span().size());
    const Launch launch = Kernel(unlimited_, stream_kernels, "scale").bind(range, device_from, device_to);
    // Each of these is one plain OpenCL call.
    const auto plain = [&] {
      device_from.write(from.span());
      launch.enqueue();
      device_to.read(to.span());
    };
    plain();
    const double plain_seconds = std::min(seconds_of(plain), seconds_of(plain));
    ours();
    results_.add({name, unlimited_.device().name, "unsliced", ours(), plain_seconds, to.error_of_scaling(),
                  "one write, launch and read"});
  }

  /// Runs kernels of several shapes on a square of this side, with an eighth of the memory. The note compares
  /// the bytes that they move with each array's, once, which no declared window can beat.
  void measure_without_windows(std::size_t side) {
    const std::size_t rows = round_up(scaled(side), 256);
    const HostFloats from(rows * side);
    const HostFloats to(rows * side);
    const HostFloats expected(rows * side);
    from.fill_randomly();
    std::vector<int> near(from.span().size());
    for (std::size_t at = 0; at < near.size(); ++at)
      near[at] = static_cast<int>(at ^ (at * 0x9E3779B97F4A7C15U >> 52U));
    std::vector<int> offsets(near.size() / 16 + 1, static_cast<int>(near.size()));
    for (std::size_t row = 0; row + 1 < offsets.size(); ++row)
      offsets[row] = static_cast<int>(16 * row + (row > 0 ? near[row] % 16 : 0));
    struct Case {
      const char* name;
      Range range;
      std::span<const int> table;
      std::size_t output_count;
    };
    const Range plane{.global = {side, rows}};
    const std::size_t count = near.size();
    for (const Case& measured : {Case{"halo", plane, {}, count},
                                 {"periodic", plane, {}, count},
                                 {"transpose", plane, {}, count},
                                 {"columns", {.global = {count / 32}}, {}, count / 32},
                                 {"grid_stride", {.global = {count / 16}}, {}, count},
                                 {"ragged_rows", {.global = {count / 16}}, offsets, count / 16},
                                 {"neighbours", {.global = {count}}, near, count}}) {
      const std::span<float> result = to.span().first(measured.output_count);
      const auto bind = [&](const Engine& engine, std::span<float> output) {
        return Kernel(engine, window_kernels, measured.name)
            .bind(measured.range, in(from.span()), in(measured.table), out(output), side, rows);
      };
      const LeastTransfers least{from.span().size_bytes() + measured.table.size_bytes(), result.size_bytes()};
      const std::uint64_t least_bytes = least.upload_bytes + least.download_bytes;
      bind(unlimited_, expected.span().first(result.size())).run();
      const Report copied =
          bind(Engine(
                   {.device = settings_.device, .memory_bytes = least_bytes / 8, .transfer = Transfer::copy}),
               result)
              .run();
      compare(
          fmt::format("f32 {}, no windows, {}", format_bytes(from.span().size_bytes()), measured.name),
          least_bytes / 8, least, [&] { to.poison(); },
          [&] { return std::ranges::equal(result, expected.span().first(result.size())) ? 0.0 : 1.0; },
          [&](const Engine& engine) { return [launch = bind(engine, result)] { return launch.run(); }; },
          fmt::format(", moves {:.3f}x",
                      static_cast<double>(copied.uploaded_bytes + copied.downloaded_bytes) /
                          static_cast<double>(least_bytes)));
    }
  }

  void measure_sparse(std::size_t rows) {
    const CsrPattern matrix = stencil_pattern(scaled(rows));
    const std::vector<float> values = random_values(matrix.column_indices.size(), 2);
    const CsrView view{matrix.rows(), matrix.columns, matrix.row_offsets, matrix.column_indices, values};
    const SparseCase product(matrix, values, 1);
    std::vector<float> y(matrix.rows());
    const std::uint64_t matrix_bytes = 8 * values.size() + 4 * matrix.rows();
    compare(
        fmt::format("f32 stencil of {}", format_bytes(matrix_bytes)), matrix_bytes / 8,
        // As much of the matrix as the budget holds may stay on the device from one product to the next.
        {matrix_bytes - matrix_bytes / 8 + 4 * matrix.columns, 4 * y.size()},
        [&] { std::fill(y.begin(), y.end(), std::numeric_limits<float>::quiet_NaN()); },
        [&] { return product.error_of(y); },
        [&](const Engine& engine) {
          return [&, a = SparseMatrix(engine, view)] { return a.multiply(product.x, y); };
        });
  }

  void measure_blur(std::size_t side) {
    const ImageShape shape{std::max<std::size_t>(scaled(side), 256), side};
    const HostFloats from(shape.rows * shape.columns);
    const HostFloats to(from.span().size());
    from.fill_randomly();
    constexpr Gaussian gaussian{2, 2};
    compare(
        fmt::format("f32 {} x {}, blur", shape.columns, shape.rows), from.span().size_bytes() / 8,
        {from.span().size_bytes(), to.span().size_bytes()}, [&] { to.poison(); },
        [&] { return blur_error(to.span(), shape, gaussian); },
        [&](const Engine& engine) {
          return [&, engine] {
            return blur<float>(engine, {from.span(), shape}, {to.span(), shape}, gaussian);
          };
        });
  }

  /// With no limit but the device's own, in place.
  void measure_above_allocation_limit() {
    const std::uint64_t size_bytes = unlimited_.device().limits.max_alloc_bytes / 10 * 11;
    if (!bus_ || settings_.scale < 1 || size_bytes > io::host_memory_bytes() / 2) return;
    const HostFloats array(size_bytes / sizeof(float));
    array.fill_randomly();
    const Launch launch =
        Kernel(unlimited_, stream_kernels, "scale")
            .bind({.global = {array.span().size()}}, in(array.span()), overwrite(array.span()));
    Report report;
    const double seconds = seconds_of([&] { report = launch.run(); });
    results_.add({fmt::format("f32 {}, above the allocation limit", format_bytes(size_bytes)),
                  unlimited_.device().name, "pinned", seconds, bus_->seconds_to_move(size_bytes, size_bytes),
                  array.error_of_scaling(), rate_note(report, seconds) + ", one run"});
  }

 private:
  using Job = std::function<Report()>;

  struct LeastTransfers {
    std::uint64_t upload_bytes = 0;
    std::uint64_t download_bytes = 0;
  };

  [[nodiscard]] std::uint64_t scaled(std::uint64_t size) const {
    return static_cast<std::uint64_t>(static_cast<double>(size) * settings_.scale);
  }

  /// Adds the row for one job, and returns its sliced run.
  Timed compare(const std::string& name, std::uint64_t budget_bytes, LeastTransfers least,
                const std::function<void()>& poison, const std::function<double()>& error,
                const std::function<Job(const Engine&)>& prepare, const std::string& more_note = {}) {
    const Job sliced = prepare(Engine({.device = settings_.device, .memory_bytes = budget_bytes}));
    const Job whole = bus_ ? Job() : prepare(unlimited_);
    sliced();
    poison();
    const Report report = sliced();
    const double sliced_error = error();
    Timed ours = [sliced] { return seconds_of(sliced); };
    const Timed theirs = [&] {
      return bus_ ? bus_->seconds_to_move(least.upload_bytes, least.download_bytes) : seconds_of(whole);
    };
    const std::vector<double> seconds = median_seconds(std::array{ours, theirs}, 1);
    results_.add({name, unlimited_.device().name, bus_ ? "pinned" : "unsliced", seconds[0], seconds[1],
                  sliced_error, rate_note(report, seconds[0]) + more_note});
    return ours;
  }

  const Settings& settings_;
  Results& results_;
  Engine unlimited_;
  std::optional<PinnedBus> bus_;
};

}  // namespace

void run_stream_suite(const Settings& settings, Results& results) {
  StreamSuite suite(settings, results);
  const auto wants = [&](std::string_view name) { return name.find(settings.case_text) != name.npos; };
  const bool has_bus = suite.has_bus();
  if (wants("element-wise")) suite.measure_element_wise(has_bus ? 8_GiB : 512_MiB, has_bus ? 1_GiB : 128_MiB);
  if (wants("no windows")) suite.measure_without_windows(has_bus ? 16384 : 4096);
  if (wants("sparse")) suite.measure_sparse(has_bus ? 200 * 200 * 200 : 128 * 128 * 128);
  if (wants("blur")) suite.measure_blur(has_bus ? 32768 : 8192);
  if (wants("above")) suite.measure_above_allocation_limit();
}

}  // namespace clfit::bench
