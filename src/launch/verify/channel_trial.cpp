#include "launch/verify/channel_trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <limits>

#include "base/bytes.hpp"
#include "base/element_type.hpp"
#include "base/text.hpp"

namespace clfit::launch {
namespace {

/// The kind is f32 or f64.
std::vector<std::byte> bytes_of_real(TypeKind kind, double value) {
  const auto narrow = static_cast<float>(value);
  const std::span<const std::byte> bytes =
      kind == TypeKind::f32 ? std::as_bytes(std::span(&narrow, 1)) : std::as_bytes(std::span(&value, 1));
  return {bytes.begin(), bytes.end()};
}

/// The first N positions are each a strip's first row, so fewer of those do if not all fit.
std::optional<plan::Plan> plan_first_rows(const BoundLaunch& launch, const plan::Budget& budget,
                                          std::uint64_t margin_bytes, bool is_at_end) {
  plan::LaunchSpec spec = launch.spec;
  spec.margin_bytes = margin_bytes;
  const plan::LockstepSpec& strips = launch.lockstep;
  const std::uint64_t strip_count = strips.positions_per_record;
  for (const std::uint64_t granule : strips.granules) {
    const std::uint64_t positions = granule >= strip_count ? 2 * granule : granule;
    const std::uint64_t first = is_at_end ? strip_count - std::min(positions, strip_count) : 0;
    try {
      plan::Plan plan = plan::plan_lockstep(spec, strips, budget, {first, positions});
      if (plan.step_count() == 1) return plan;
    } catch (const Error& error) {
      if (error.finding().id != FindingId::does_not_fit && error.finding().id != FindingId::index_overflow)
        throw;
    }
  }
  return std::nullopt;
}

}  // namespace

ChannelTrial::ChannelTrial(std::shared_ptr<DeviceLaunch> launch) : launch_(std::move(launch)) {
  const BoundLaunch& bound = launch_->bound();
  // A device array could be neither filled with ones nor put back cheaply.
  if (std::ranges::any_of(bound.spec.arrays, &plan::KernelArray::on_device)) return;
  margin_bytes_ = device_state(launch_->kernel().engine).budget.alignment_bytes;
  first_ = make_part(false);
  last_ = make_part(true);
}

std::optional<ChannelTrial::Part> ChannelTrial::make_part(bool is_at_end) const {
  const BoundLaunch& bound = launch_->bound();
  std::optional<plan::Plan> planned =
      plan_first_rows(bound, device_state(launch_->kernel().engine).budget, margin_bytes_, is_at_end);
  if (!planned) return std::nullopt;
  Part part{{std::move(*planned)}};
  const plan::Plan& plan = part.plan.plan;
  std::vector<Interval> places = bound.matrix_values->places_in(plan.box(0)[0]);
  std::erase_if(places, std::mem_fn(&Interval::empty));
  if (places.empty()) return std::nullopt;
  part.outer_strip = is_at_end ? places.back() : places.front();
  for (std::size_t array = 0; array < bound.sources.size(); ++array) {
    std::vector<std::byte>& window = part.windows.emplace_back(plan.windows(0)[array].region.size_bytes());
    const TypeKind kind = part_kind(bound.sources[array].type.kind);
    if (!starts_with_data(plan.arrays()[array], bound.sources[array])) continue;
    if (kind == TypeKind::f32 || kind == TypeKind::f64) {
      repeat_bytes(bytes_of_real(kind, 1), window);
    } else {
      launch_->read_window(plan, 0, array, window);
    }
  }
  set_values(part.windows, {0, places.back().end}, 1);
  return part;
}

void ChannelTrial::set_values(Windows& windows, const Interval& records, double value) const {
  const MatrixValues& values = *launch_->bound().matrix_values;
  const std::vector<std::byte> bytes = bytes_of_real(part_kind(values.field.type.kind), value);
  for (std::uint64_t record = records.begin; record < records.end; ++record)
    std::memcpy(&windows[values.array][record * values.record_bytes + values.field.offset_bytes],
                bytes.data(), bytes.size());
}

RunOutcome ChannelTrial::run_on(const Part& part, const Windows& windows, Poison margins) const {
  const auto read = [&](std::size_t array, std::size_t, std::span<std::byte> window) {
    std::ranges::copy(windows[array], window.begin());
  };
  MarginRun run(*launch_, part.plan, margin_bytes_,
                {read, [](std::size_t, std::size_t, std::span<const std::byte>) {}});
  RunOutcome outcome;
  run.run_plan([&] { return outcome = run.run(fills_with(launch_->bound(), margins)); });
  return outcome;
}

bool ChannelTrial::shows(const RunOutcome& truth, const RunOutcome& outcome) const {
  for (std::size_t array = 0; array < truth.size(); ++array) {
    if (shows_poison(launch_->bound().sources[array].type, truth[array], outcome[array])) return true;
  }
  return false;
}

void ChannelTrial::run() const {
  if (!first_ || !last_) return;
  const std::uint64_t strip_count = launch_->bound().lockstep.positions_per_record;
  const auto refuse_tables = [&](const char* what) {
    refuse(FindingId::strip_table_mismatch,
           fmt::format("in a trial with {}, kernel \"{}\" {}.", counted(strip_count, "strip"),
                       launch_->kernel().facts.name, what),
           {"give it as many strips as it has channels, and check the form and the unit in {}. With {}, the "
            "source is checked in place of this trial.",
            {{Option::strip_table}, {Option::source}}});
  };
  const auto shows_strip = [&](const Part& part, const RunOutcome& truth) {
    Windows changed = part.windows;
    set_values(changed, part.outer_strip, std::numeric_limits<double>::quiet_NaN());
    return shows(truth, run_on(part, changed, Poison::none));
  };
  const RunOutcome truth = run_on(*last_, last_->windows, Poison::none);
  if (shows(truth, run_on(*last_, last_->windows, Poison::high))) refuse_tables("reads outside its arrays");
  if (!shows_strip(*last_, truth) && shows_strip(*first_, run_on(*first_, first_->windows, Poison::none)))
    refuse_tables("never uses the last strip");
}

}  // namespace clfit::launch
