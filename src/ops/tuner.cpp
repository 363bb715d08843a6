#include "ops/tuner.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "exec/engine_state.hpp"
#include "ops/blur/kernels.hpp"
#include "ops/gemm/shape.hpp"
#include "ops/sparse/kernels.hpp"

namespace clfit::ops {
namespace {

using TuningClock = std::chrono::steady_clock;

constexpr double rejected_seconds = std::numeric_limits<double>::infinity();
/// A run this long is well above the cost of a launch.
constexpr double ample_run_seconds = 2e-3;
/// Smaller gains are mostly noise.
constexpr double least_speedup = 1.02;
constexpr int runs_per_round = 5;
constexpr int final_rounds = 3;

std::vector<Parameters> all_candidates(const Tunable& tunable, TypeKind kind, const Target& target) {
  std::vector<Parameters> candidates(1);
  for (const Tunable::Axis& axis : tunable.axes) {
    for (const Parameters& partial : std::exchange(candidates, {})) {
      for (const std::uint64_t value : axis.values) candidates.emplace_back(partial)[axis.name] = value;
    }
  }
  std::erase_if(candidates,
                [&](const Parameters& candidate) { return !tunable.suits(candidate, kind, target); });
  return candidates;
}

/// How many moves to a neighbouring value lead from one to the other.
std::size_t moves_between(const Tunable& tunable, const Parameters& from, const Parameters& to) {
  std::size_t moves = 0;
  for (const Tunable::Axis& axis : tunable.axes) {
    moves += std::abs(std::ranges::find(axis.values, from.at(axis.name)) -
                      std::ranges::find(axis.values, to.at(axis.name)));
  }
  return moves;
}

class ParameterSearch {
 public:
  ParameterSearch(const Engine& engine, const Tunable& tunable, TypeKind kind,
                  TuningClock::time_point deadline)
      : engine_(engine), tunable_(tunable), kind_(kind), deadline_(deadline) {}

  KernelTuning run() {
    const Parameters present = present_parameters(engine_, tunable_, kind_).value();
    std::vector<Parameters> untried = all_candidates(tunable_, kind_, target_of(engine_));
    std::erase(untried, present);
    size_benchmark();
    Parameters best = present;
    const double present_seconds = try_candidate(present);
    double best_seconds = present_seconds;
    while (!untried.empty() && has_time_for_another(best_seconds)) {
      const auto nearest = std::ranges::min_element(
          untried, {}, [&](const Parameters& candidate) { return moves_between(tunable_, best, candidate); });
      if (const double seconds = try_candidate(*nearest); seconds < best_seconds) {
        best = *nearest;
        best_seconds = seconds;
      }
      untried.erase(nearest);
    }
    if (best != present && present_seconds != rejected_seconds) {
      result_.speedup = speedup_in_turns(present, best);
      if (result_.speedup < least_speedup) {
        best = present;
        result_.speedup = 1;
      }
    }
    use(best);
    using Outcome = KernelTuning::Outcome;
    result_.outcome = best_seconds == rejected_seconds ? Outcome::failed
                      : best == present                ? Outcome::unchanged
                                                       : Outcome::improved;
    result_.parameters = best;
    return result_;
  }

 private:
  void use(const Parameters& parameters) const {
    const std::lock_guard lock(device_state(engine_).mutex);
    Tuning::of(device_state(engine_)).set(tunable_, kind_, parameters);
  }

  /// Grows the benchmark until it keeps the device busy, or as far as the device's memory allows.
  void size_benchmark() {
    constexpr double growth = 8;
    double scale = 1.0 / 4096;
    benchmark_ = tunable_.make_benchmark(engine_, kind_, scale);
    try {
      while (scale < 1 && TuningClock::now() < deadline_ && fastest_run(2) < ample_run_seconds) {
        scale *= growth;
        benchmark_ = tunable_.make_benchmark(engine_, kind_, scale);
      }
    } catch (const Error&) {
      // The last benchmark that could be made is used; parameters that fail are rejected when they are tried.
    }
  }

  /// Whether one more candidate and the final rounds would end before the deadline.
  [[nodiscard]] bool has_time_for_another(double run_seconds) const {
    const double final_seconds =
        run_seconds == rejected_seconds ? 0 : 2 * final_rounds * runs_per_round * run_seconds;
    return TuningClock::now() + longest_try_ + std::chrono::duration<double>(final_seconds) < deadline_;
  }

  /// Other load on the machine only ever adds time, so the fastest run is the truest.
  [[nodiscard]] double fastest_run(int runs) const {
    double seconds = rejected_seconds;
    for (int done = 0; done < runs; ++done) seconds = std::min(seconds, benchmark_.run().seconds);
    return seconds;
  }

  double try_candidate(const Parameters& parameters) {
    const TuningClock::time_point start = TuningClock::now();
    use(parameters);
    double seconds = rejected_seconds;
    try {
      // A kernel that fails its own test says so in a warning, and another one runs in its place.
      const std::vector<Finding> warnings = benchmark_.run().warnings;
      const bool fell_back = std::ranges::any_of(
          warnings, [](const Finding& warning) { return warning.id != FindingId::bad_tuning_file; });
      if (benchmark_.check() && !fell_back) seconds = fastest_run(runs_per_round);
    } catch (const Error&) {
      // The candidate does not build or launch on this device, so it is rejected.
    }
    ++result_.tried_candidates;
    if (seconds == rejected_seconds) ++result_.rejected_candidates;
    longest_try_ = std::max(longest_try_, TuningClock::now() - start);
    return seconds;
  }

  /// The best of many was partly lucky, so it must win again, in turns with the old parameters.
  [[nodiscard]] double speedup_in_turns(const Parameters& old, const Parameters& challenger) const {
    double old_seconds = rejected_seconds;
    double new_seconds = rejected_seconds;
    for (int round = 0; round < final_rounds; ++round) {
      use(old);
      old_seconds = std::min(old_seconds, fastest_run(runs_per_round));
      use(challenger);
      new_seconds = std::min(new_seconds, fastest_run(runs_per_round));
    }
    return old_seconds / new_seconds;
  }

  const Engine& engine_;
  const Tunable& tunable_;
  TypeKind kind_;
  TuningClock::time_point deadline_;
  TuningBenchmark benchmark_;
  TuningClock::duration longest_try_{};
  KernelTuning result_{tunable_.name, kind_};
};

}  // namespace

std::vector<const Tunable*> all_tunables() {
  return {&sparse_cpu_tunable(), &sparse_gpu_tunable(), &gemm_tensor_tunable(), &gemm_cpu_tunable(),
          &gemm_tiled_tunable(), &blur_cpu_tunable(),   &blur_gpu_tunable()};
}

std::optional<Parameters> present_parameters(const Engine& engine, const Tunable& tunable, TypeKind kind) {
  if (kind == TypeKind::f64 && !engine.device().limits.has_f64) return std::nullopt;
  const std::lock_guard lock(device_state(engine).mutex);
  return Tuning::of(device_state(engine)).parameters(tunable, kind);
}

KernelTuning search_parameters(const Engine& engine, const Tunable& tunable, TypeKind kind,
                               TuningClock::time_point deadline) {
  return ParameterSearch(engine, tunable, kind, deadline).run();
}

}  // namespace clfit::ops
