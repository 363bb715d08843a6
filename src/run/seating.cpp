#include "run/seating.hpp"

#include <algorithm>

#include "core/bytes.hpp"
#include "run/engine_state.hpp"

namespace clfit::run {
namespace {

/// For another device to take over a job that cannot be shared, all its outputs wait in host memory.
constexpr std::uint64_t most_held_bytes_for_standbys = 1_GiB;
/// A device whose peak is this many times below another's could add only a few percent.
constexpr double weak_peak_ratio = 16;
/// A job is not cut finer for a device that may never join. With fewer slices, it would hardly finish one,
/// and running that one again elsewhere would cost several percent.
constexpr std::size_t least_slices_to_join_late = 128;

std::uint64_t output_bytes_of(const plan::Plan& plan) {
  std::uint64_t bytes = 0;
  for (std::size_t array = 0; array < plan.arrays().size(); ++array) {
    if (plan::is_downloaded(plan.arrays()[array].access))
      bytes = saturating_add(bytes, plan.fresh_bytes(array));
  }
  return bytes;
}

double peak_of(const Crew::Seat& seat) { return seat.engine.state().device.peak_products_per_second; }

}  // namespace

std::vector<Crew::Seat> seats_for(const Engine& engine, const Job& whole) {
  std::vector<Crew::Seat> seats{{engine}};
  if (engine.state().peers.empty() || whole.has_device_arrays() ||
      (!whole.why_whole.empty() && output_bytes_of(whole.plan) > most_held_bytes_for_standbys))
    return seats;
  for (const Engine& peer : engine.state().peers) seats.push_back({peer});
  double highest_peak = 0;
  for (const Crew::Seat& seat : seats) highest_peak = std::max(highest_peak, peak_of(seat));
  const bool copies_on_host_cores = engine.state().staging.bytes_until_worthwhile != unlimited;
  for (Crew::Seat& seat : seats) {
    if (peak_of(seat) == 0 || peak_of(seat) * weak_peak_ratio >= highest_peak) continue;
    const bool hinders_copies = copies_on_host_cores && seat.engine.device().type == DeviceType::cpu;
    seat.stands_by = whole.is_bound_by_arithmetic || hinders_copies;
    seat.is_on_trial = !whole.is_bound_by_arithmetic;
    seat.joins_late = hinders_copies && seat.is_on_trial && !whole.is_brief &&
                      whole.plan.slices().size() >= least_slices_to_join_late;
  }
  return seats;
}

}  // namespace clfit::run
