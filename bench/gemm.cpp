#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>
#include <stdexcept>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "base/host/parallel.hpp"
#include "bench/peers/gemm_peers.hpp"
#include "bench/suites.hpp"
#include "clfit/gemm.hpp"

namespace clfit::bench {
namespace {

struct GemmCase {
  std::size_t rows;
  std::size_t columns = rows;
  std::size_t depth = rows;
  bool plain_fma = false;
};

/// Uniform in [-1, 1].
template <class Real>
std::vector<Real> random_reals(std::size_t count, std::size_t seed) {
  constexpr std::size_t block_size = 1U << 20U;
  std::vector<Real> values(count);
  parallel_for(divide_up(count, block_size), [&](std::size_t block) {
    std::mt19937_64 random(2 * block + seed);
    for (std::size_t index = block * block_size; index < std::min(count, (block + 1) * block_size); ++index)
      values[index] = static_cast<Real>(static_cast<double>(static_cast<std::int64_t>(random())) * 0x1p-63);
  });
  return values;
}

/// Some elements of the product, in long double: a random sample of its rows, crossed with one of its
/// columns.
template <class Real>
class SampledProduct {
 public:
  explicit SampledProduct(const DenseInputs<Real>& inputs) {
    constexpr std::size_t samples = 32;
    std::mt19937_64 random(5);
    std::vector<Real> column_of_b(inputs.depth);
    for (std::size_t across = 0; across < samples; ++across) {
      const std::size_t column = across == 0 ? inputs.columns - 1 : random() % inputs.columns;
      for (std::size_t step = 0; step < inputs.depth; ++step)
        column_of_b[step] = inputs.b[step * inputs.columns + column];
      for (std::size_t down = 0; down < samples; ++down) {
        const std::size_t row = down == 0 ? inputs.rows - 1 : random() % inputs.rows;
        long double sum = 0;
        for (std::size_t step = 0; step < inputs.depth; ++step)
          sum += static_cast<long double>(inputs.a[row * inputs.depth + step]) * column_of_b[step];
        exact_.emplace_back(row * inputs.columns + column, sum);
      }
    }
  }

  /// The relative L2 error. Throws if `who` got the product wrong.
  double error_of(const std::string& who, const std::function<Real(std::size_t)>& result) const {
    long double difference = 0;
    long double size = 0;
    for (const auto& [position, exact] : exact_) {
      difference += std::pow(result(position) - exact, 2);
      size += exact * exact;
    }
    const auto error = static_cast<double>(std::sqrt(difference / size));
    if (!(error < 1000 * std::numeric_limits<Real>::epsilon()))
      throw std::runtime_error(who + " gave a wrong product");
    return error;
  }

 private:
  std::vector<std::pair<std::size_t, long double>> exact_;
};

class GemmSuite {
 public:
  GemmSuite(const Settings& settings, Results& results)
      : settings_(settings), results_(results), engine_({.device = settings.device}) {}

  void run() {
    if (engine_.device().type == DeviceType::cpu) {
      for (const GemmCase& size : {GemmCase{1000}, {2048}, {8192, 16, 2048}, {64}}) measure<float>(size);
      return measure<double>({1000});
    }
    for (const GemmCase& size : {GemmCase{4096},
                                 {8192},
                                 {4095},
                                 {4097},
                                 {1000},
                                 {4096, 4096, 4096, true},
                                 {65536, 16, 4096},
                                 {16384, 1, 16384},
                                 {64}}) {
      measure<float>(size);
    }
    if (engine_.device().limits.has_f64) measure<double>({4096});
    measure_streaming();
  }

 private:
  [[nodiscard]] GemmCase scaled(const GemmCase& size) const {
    const auto side = [&](std::size_t length) {
      return std::max<std::size_t>(std::lround(static_cast<double>(length) * std::cbrt(settings_.scale)), 1);
    };
    return {side(size.rows), side(size.columns), side(size.depth), size.plain_fma};
  }
  [[nodiscard]] bool is_wanted(const std::string& name) const {
    return name.find(settings_.case_text) != std::string::npos;
  }
  [[nodiscard]] bool is_nvidia() const { return engine_.device().vendor.starts_with("NVIDIA"); }

  template <class Real>
  static DenseInputs<Real> inputs_of(const GemmCase& size) {
    return {size.rows, size.columns, size.depth, random_reals<Real>(size.rows * size.depth, 0),
            random_reals<Real>(size.depth * size.columns, 1)};
  }

  template <class Real>
  std::vector<GemmPeer<Real>> peers_of([[maybe_unused]] const DenseInputs<Real>& inputs) const {
    std::vector<GemmPeer<Real>> peers;
#ifdef CLFIT_HAS_OPENBLAS
    if (engine_.device().type == DeviceType::cpu) peers.push_back(openblas_peer(inputs));
#endif
#ifdef CLFIT_HAS_CUBLAS
    if (is_nvidia()) peers.push_back(cublas_peer(inputs));
#endif
#ifdef CLFIT_HAS_CLBLAST
    peers.push_back(clblast_peer(inputs, engine_));
#endif
    return peers;
  }

  template <class Real>
  void measure(const GemmCase& full_size) {
    const GemmCase size = scaled(full_size);
    std::string name = fmt::format("f{} {}", 8 * sizeof(Real), size.rows);
    if (size.columns != size.rows) name += fmt::format(" x {} x {}", size.columns, size.depth);
    if (size.plain_fma) name += ", portable kernel";
    if (!is_wanted(name)) return;
    const DenseInputs<Real> inputs = inputs_of<Real>(size);
    const SampledProduct<Real> exact(inputs);
    for (const GemmPeer<Real>& peer : peers_of(inputs)) compare(name, size, inputs, exact, peer);
  }

  template <class Real>
  void compare(const std::string& name, const GemmCase& size, const DenseInputs<Real>& inputs,
               const SampledProduct<Real>& exact, const GemmPeer<Real>& peer) {
    const DeviceArray a(engine_, inputs.a);
    const DeviceArray b(engine_, inputs.b);
    const DeviceArray c(engine_,
                        std::vector(size.rows * size.columns, std::numeric_limits<Real>::quiet_NaN()));
    Report report;
    const auto multiply = [&] {
      report =
          gemm(engine_, DenseView<const Real>(a, {size.rows, size.depth}), {b, {size.depth, size.columns}},
               {c, {size.rows, size.columns}}, {.plain_fma = size.plain_fma});
    };
    const Timed ours = [&] { return seconds_of(multiply); };
    const Timed& theirs = peer.multiply;
    // As many runs as take the slower of the two about a tenth of a second, once kernels are built.
    ours();
    theirs();
    const auto runs = static_cast<int>(std::clamp(0.1 / std::max(ours(), theirs()), 1.0, 40.0));
    const std::vector<double> seconds = median_seconds(std::array{ours, theirs}, runs);
    const double error = exact.error_of("clfit", [&](std::size_t position) {
      Real value = 0;
      c.read({&value, 1}, position);
      return value;
    });
    add_row(name, peer, seconds, error, exact, report);
  }

  template <class Real>
  void add_row(const std::string& name, const GemmPeer<Real>& peer, const std::vector<double>& seconds,
               double error, const SampledProduct<Real>& exact, const Report& report) {
    results_.add(
        {name, engine_.device().name, peer.name, seconds[0], seconds[1], error,
         fmt::format("{}; peer's error {:.1e}{}{}", report.kernel, exact.error_of(peer.name, peer.result),
                     peer.note.empty() ? "" : ", ", peer.note)});
  }

  /// clfit has ordinary host memory and a budget of a third of the matrices; the peer has pinned memory and
  /// no budget.
  void measure_streaming() {
#ifdef CLFIT_HAS_CUBLAS
    const GemmCase size = scaled({32768});
    const std::size_t side = size.rows;
    const std::uint64_t budget_bytes = side * side * sizeof(float);
    const std::string name =
        fmt::format("f32 {}, from the host, budget {}", side, format_bytes(budget_bytes));
    if (!is_nvidia() || !is_wanted(name)) return;
    const DenseInputs<float> inputs = inputs_of<float>(size);
    const GemmPeer<float> peer = cublasxt_peer(inputs);
    const Engine engine({.device = settings_.device, .memory_bytes = budget_bytes});
    std::vector<float> c(side * side, std::numeric_limits<float>::quiet_NaN());
    Report report;
    const Timed ours = [&] {
      return seconds_of([&] {
        report = gemm(engine, {inputs.a, {side, side}}, {inputs.b, {side, side}}, {c, {side, side}});
      });
    };
    const std::vector<double> seconds = median_seconds(std::array{ours, peer.multiply}, 3, 1);
    const SampledProduct<float> exact(inputs);
    add_row(name, peer, seconds, exact.error_of("clfit", [&](std::size_t position) { return c[position]; }),
            exact, report);
#endif
  }

  const Settings& settings_;
  Results& results_;
  Engine engine_;
};

}  // namespace

void run_gemm_suite(const Settings& settings, Results& results) { GemmSuite(settings, results).run(); }

}  // namespace clfit::bench
