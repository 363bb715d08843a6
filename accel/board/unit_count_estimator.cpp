#include "accel/board/unit_count_estimator.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <queue>
#include <span>

namespace clfit::accel {
namespace {

/// The scheduler restarts a unit in less than this. One that seems to take longer is polling.
constexpr std::uint64_t longest_restart_cycles = 120;

/// It is prime, so that the sample does not keep meeting the same place in a row or a page.
constexpr std::size_t starts_per_sample = 13;

struct SchedulerCosts {
  double setup_cycles;    ///< For a unit's first start in a launch.
  double restart_cycles;  ///< For each later one.
  bool is_chained;
};

using MeasuredStart = UnitCountEstimator::Start;

double mean_of(std::span<const MeasuredStart> starts, double MeasuredStart::*member) {
  double sum = 0;
  for (const MeasuredStart& start : starts) sum += start.*member;
  return sum / static_cast<double>(starts.size());
}

/// Takes from each start the share of its stalls that makes them all as long as the sample, on average.
void remove_competition(std::span<MeasuredStart> starts, std::span<const MeasuredStart> sample) {
  if (sample.empty()) return;
  const double own_stalls = mean_of(sample, &MeasuredStart::stall_cycles);
  const double stalls_by_others = mean_of(starts, &MeasuredStart::stall_cycles) - own_stalls;
  if (stalls_by_others <= 0) return;
  const double delay = mean_of(starts, &MeasuredStart::cycles) - mean_of(sample, &MeasuredStart::cycles);
  const double share = std::clamp(delay / stalls_by_others, 0.0, 1.0);
  for (MeasuredStart& start : starts)
    start.cycles = std::max(1.0, start.cycles - share * std::max(0.0, start.stall_cycles - own_stalls));
}

double replayed_cycles(std::span<const MeasuredStart> starts, const SchedulerCosts& costs,
                       std::size_t unit_count) {
  std::priority_queue<double, std::vector<double>, std::greater<>> unit_free_at;
  // Transfers collide before the channel is full. One that meets another waits for half of it, on average.
  const double use_by_others =
      std::min(1.0, static_cast<double>(std::min(unit_count, starts.size()) - 1) *
                        mean_of(starts, &MeasuredStart::memory_cycles) /
                        (mean_of(starts, &MeasuredStart::cycles) + costs.restart_cycles));
  double scheduler_free_at = 0;
  double memory_free_at = 0;
  double last_end = 0;
  for (const MeasuredStart& start : starts) {
    double begin = 0;
    if (unit_free_at.size() < unit_count) {
      begin = scheduler_free_at += costs.setup_cycles;
    } else {
      const double free_at = unit_free_at.top();
      unit_free_at.pop();
      scheduler_free_at = std::max(scheduler_free_at, costs.is_chained ? 0 : free_at) + costs.restart_cycles;
      begin = std::max(scheduler_free_at, free_at);
    }
    memory_free_at = std::max(memory_free_at, begin) + start.memory_cycles;
    const double end =
        std::max(begin + start.cycles + use_by_others * start.memory_cycles / 2, memory_free_at);
    unit_free_at.push(end);
    last_end = std::max(last_end, end);
  }
  return last_end;
}

}  // namespace

void UnitCountEstimator::begin_packet(std::uint64_t cycle) { launch_ = {.first_cycle = cycle}; }

void UnitCountEstimator::note_register_write(std::size_t unit, bool starts, std::uint64_t cycle,
                                             std::uint64_t awake_cycles) {
  launch_.first_write_cycle = launch_.first_write_cycle.value_or(cycle);
  std::optional<std::uint64_t>& first_write_cycle = launch_.unit_first_write_cycle.at(unit);
  first_write_cycle = first_write_cycle.value_or(cycle);
  if (!starts) return;
  if ((launch_.started_units >> unit & 1U) != 0) {
    launch_.restart_cycles += std::min(awake_cycles - launch_.awake_cycles_at_start, longest_restart_cycles);
    ++launch_.restart_count;
  } else {
    launch_.setup_cycles += launch_.started_units == 0 ? cycle - *first_write_cycle
                                                       : awake_cycles - launch_.awake_cycles_at_start;
  }
  if (launch_.started_units == 0) launch_.sampled_unit = unit;
  launch_.started_units |= 1U << unit;
  launch_.awake_cycles_at_start = awake_cycles;
}

void UnitCountEstimator::note_finished_start(std::size_t unit, const Start& start, std::uint64_t cycle) {
  launch_.starts.push_back(start);
  launch_.last_finish_cycle = cycle;
  if (is_sampled(unit)) {
    launch_.sample.push_back(start);
    launch_.sampled_unit.reset();
  } else if (!launch_.sampled_unit && launch_.starts.size() >= starts_per_sample * launch_.sample.size()) {
    launch_.sampled_unit = unit;
  }
}

void UnitCountEstimator::note_launch_finished(const std::string& kernel_name, bool is_chained,
                                              std::uint64_t cycle) {
  const Launch& launch = launch_;
  if (launch.starts.empty() || launch.started_units == 0) return;
  remove_competition(launch_.starts, launch_.sample);
  const auto mean = [](std::uint64_t sum, std::uint64_t count) {
    return static_cast<double>(sum) / static_cast<double>(count);
  };
  const SchedulerCosts costs{mean(launch.setup_cycles, std::popcount(launch.started_units)),
                             launch.restart_count == 0 ? mean(longest_restart_cycles, 2)
                                                       : mean(launch.restart_cycles, launch.restart_count),
                             is_chained};
  const auto fixed_cycles = static_cast<double>(launch.first_write_cycle.value_or(launch.first_cycle) -
                                                launch.first_cycle + cycle - launch.last_finish_cycle);

  Totals& totals = totals_[kernel_name];
  for (std::size_t index = 0; index < totals.cycles.size(); ++index)
    totals.cycles.at(index) += fixed_cycles + replayed_cycles(launch.starts, costs, index + 1);
  totals.most_starts = std::max(totals.most_starts, launch.starts.size());
  const auto bound = [&](UnitLimit limit) -> double& {
    return totals.bounds.at(static_cast<std::size_t>(limit));
  };
  for (std::size_t index = 0; const Start& start : launch.starts) {
    bound(UnitLimit::none) += start.cycles / firmware::max_units;
    bound(UnitLimit::memory) += start.memory_cycles;
    bound(UnitLimit::scheduler) += index++ < firmware::max_units ? costs.setup_cycles : costs.restart_cycles;
  }
  bound(UnitLimit::groups) += std::ranges::max(launch.starts, {}, &Start::cycles).cycles;
}

std::vector<UnitCountEstimate> UnitCountEstimator::estimates() const {
  std::vector<UnitCountEstimate> estimates;
  for (const auto& entry : totals_) {
    const Totals& totals = entry.second;
    UnitCountEstimate& estimate = estimates.emplace_back();
    estimate.kernel_name = entry.first;
    for (const double cycles : totals.cycles) estimate.cycles.push_back(std::llround(cycles));
    estimate.limit = static_cast<UnitLimit>(std::ranges::max_element(totals.bounds) - totals.bounds.begin());
    const double good_enough = (1 + UnitCountEstimate::tolerance) * std::ranges::min(totals.cycles);
    const auto* const first =
        std::ranges::find_if(totals.cycles, [&](double cycles) { return cycles <= good_enough; });
    estimate.worthwhile_unit_count = first - totals.cycles.begin() + 1;
    if (estimate.worthwhile_unit_count == totals.most_starts) estimate.limit = UnitLimit::groups;
  }
  return estimates;
}

}  // namespace clfit::accel
