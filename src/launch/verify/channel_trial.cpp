#include "launch/verify/channel_trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <limits>
#include <tuple>

#include "base/bytes.hpp"
#include "base/element_type.hpp"
#include "base/text.hpp"

namespace clfit::launch {
namespace {

/// Returns nothing for a kind that the host has no type for.
std::vector<std::byte> bytes_of_number(TypeKind kind, double real, int integer) {
  std::vector<std::byte> bytes;
  with_scalar_type(part_kind(kind), [&]<class Scalar>(Scalar) {
    const auto value = std::is_integral_v<Scalar> ? static_cast<Scalar>(integer) : static_cast<Scalar>(real);
    bytes.resize(sizeof value);
    std::memcpy(bytes.data(), &value, sizeof value);
  });
  return bytes;
}

/// Writes the bytes to that place in each of these records.
void set_records(std::span<std::byte> window, std::uint64_t record_bytes, std::span<const Interval> places,
                 std::uint64_t offset_bytes, std::span<const std::byte> bytes) {
  for (const Interval& records : places) {
    for (std::uint64_t record = records.begin; record < records.end; ++record)
      std::ranges::copy(bytes, window.subspan(record * record_bytes + offset_bytes).begin());
  }
}

/// Returns the first record of a window, and then up to `most_others` that differ from it, or else
/// the first again. Only the caller's own records are sure to be valid, since any number in plain strips may
/// be an index or a length.
std::vector<std::vector<std::byte>> unlike_records(std::span<const std::byte> window,
                                                   std::uint64_t record_bytes,
                                                   std::span<const Interval> places,
                                                   std::uint64_t most_others) {
  std::vector<std::vector<std::byte>> found;
  for (const Interval& records : places) {
    for (std::uint64_t record = records.begin; record < records.end && found.size() <= most_others;
         ++record) {
      const std::span<const std::byte> bytes = window.subspan(record * record_bytes, record_bytes);
      if (found.empty() || !std::ranges::equal(bytes, found.front()))
        found.emplace_back(bytes.begin(), bytes.end());
    }
  }
  if (found.size() == 1) found.push_back(found.front());
  return found;
}

/// The lengths of a step to try, longest first.
std::vector<std::uint64_t> lengths_of_part(const BoundLaunch& launch) {
  // Logic may take several records at a time.
  if (!launch.probed_strips->matrix_value) return {48, 16, 4, 1};
  std::vector<std::uint64_t> lengths = launch.lockstep.granules;
  for (std::uint64_t& length : lengths) length *= length >= launch.lockstep.positions_per_record ? 2 : 1;
  return lengths;
}

/// A matrix's first N positions are each a strip's first row, so fewer of those do if not all fit.
std::optional<plan::Plan> plan_first_records(const BoundLaunch& launch, const plan::Budget& budget,
                                             std::uint64_t margin_bytes, bool is_at_end) {
  plan::LaunchSpec spec = launch.spec;
  spec.margin_bytes = margin_bytes;
  const plan::LockstepSpec& strips = launch.lockstep;
  for (const std::uint64_t positions : lengths_of_part(launch)) {
    const std::uint64_t first = is_at_end ? std::max(strips.positions_per_record, positions) - positions : 0;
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

[[noreturn]] void refuse_tables(const DeviceLaunch& launch, std::string_view what, const Fix& other_fix) {
  const std::size_t strip_count = launch.bound().probed_strips->places_in({0, 0}).size();
  refuse(FindingId::strip_table_mismatch,
         fmt::format("in a trial with {}, kernel \"{}\" {}.", counted(strip_count, "strip"),
                     launch.kernel().facts.name, what),
         Fix("give it as many strips as it has channels, and check the form and the unit in {}. ",
             {{Option::strip_table}}) +
             other_fix + Fix(" With {}, the source is checked in place of this trial.", {{Option::source}}));
}

[[noreturn]] void refuse_stray(const DeviceLaunch& launch, std::string_view verb) {
  refuse_tables(launch, fmt::format("{} outside its arrays", verb),
                "Pass a length as count(x) or as a total, not as a number.");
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
      plan_first_records(bound, device_state(launch_->kernel().engine).budget, margin_bytes_, is_at_end);
  if (!planned) return std::nullopt;
  Part part{{std::move(*planned)}};
  const plan::Plan& plan = part.plan.plan;
  const ProbedStrips& strips = *bound.probed_strips;
  std::vector<Interval> places = strips.places_in(plan.box(0)[0]);
  std::erase_if(places, std::mem_fn(&Interval::empty));
  if (places.empty()) return std::nullopt;
  for (std::size_t array = 0; array < bound.sources.size(); ++array) {
    std::vector<std::byte>& window = part.windows.emplace_back(plan.windows(0)[array].region.size_bytes());
    const ArraySource& source = bound.sources[array];
    if (!starts_with_data(plan.arrays()[array], source)) continue;
    launch_->read_window(plan, 0, array, window);
    // Zeros in x would hide the values that they multiply.
    const TypeKind kind = part_kind(source.type.kind);
    const bool is_x = source.argument->kind == detail::ArgumentData::Kind::along_columns && is_integer(kind);
    if (strips.matrix_value && (kind == TypeKind::f32 || kind == TypeKind::f64 || is_x))
      repeat_bytes(bytes_of_number(kind, 1, 1), window);
  }
  part.probed = part.own = Windows(part.windows.size());
  const Interval outer = is_at_end ? places.back() : places.front();
  for (const auto& [array, record_bytes] : strips.inputs) {
    const std::optional<Field>& value = strips.matrix_value;
    // Two records may be alike to the kernel, so it gets as many as both outer strips hold.
    const std::vector<std::vector<std::byte>> records =
        value ? std::vector{bytes_of_number(value->type.kind, 1, 1),
                            bytes_of_number(value->type.kind, std::numeric_limits<double>::quiet_NaN(), 2)}
              : unlike_records(part.windows[array], record_bytes, places,
                               std::min(places.front().size(), places.back().size()));
    const std::uint64_t offset_bytes = value ? value->offset_bytes : 0;
    if (!value) part.own[array] = part.windows[array];
    set_records(part.windows[array], record_bytes, places, offset_bytes, records.front());
    part.probed[array] = part.windows[array];
    for (std::uint64_t at = 0; at < outer.size(); ++at) {
      const Interval record{outer.begin + at, outer.begin + at + 1};
      set_records(part.probed[array], record_bytes, {&record, 1}, offset_bytes,
                  records[1 + at % (records.size() - 1)]);
    }
  }
  return part;
}

RunOutcome ChannelTrial::run_on(const Part& part, const Windows& replaced, Poison margins) const {
  const auto read = [&](std::size_t array, std::size_t, std::span<std::byte> window) {
    std::ranges::copy(replaced.empty() || replaced[array].empty() ? part.windows[array] : replaced[array],
                      window.begin());
  };
  MarginRun run(*launch_, part.plan, margin_bytes_,
                {read, [](std::size_t, std::size_t, std::span<const std::byte>) {}});
  RunOutcome outcome;
  run.run_plan([&] { return outcome = run.run(fills_with(launch_->bound(), margins)); });
  return outcome;
}

bool ChannelTrial::reads_margins(const Part& part, const RunOutcome& truth) const {
  const RunOutcome poisoned = run_on(part, {}, Poison::high);
  if (poisoned == truth) return false;
  for (std::size_t array = 0; array < truth.size(); ++array) {
    if (shows_poison(launch_->bound().sources[array].type, truth[array], poisoned[array])) return true;
  }
  // Any other difference may be chance.
  constexpr int repeat_count = 4;
  for (int round = 0; round < repeat_count; ++round) {
    if (run_on(part, {}, Poison::none) != truth || run_on(part, {}, Poison::high) != poisoned) return false;
  }
  return true;
}

void ChannelTrial::try_alike_records() const {
  const RunOutcome truth = run_on(*last_, {}, Poison::none);
  if (reads_margins(*last_, truth)) refuse_stray(*launch_, "reads");
  // The first strip also shows whether the kernel makes anything of the change.
  if (run_on(*last_, last_->probed, Poison::none) == truth &&
      run_on(*first_, first_->probed, Poison::none) != run_on(*first_, {}, Poison::none))
    refuse_tables(*launch_, "never uses the last strip",
                  {"Give {} if it has a work-item for each channel.", {{Option::global_size}}});
}

void ChannelTrial::run() const {
  if (!first_ || !last_) return;
  const auto strays = [](const auto& runs) {
    try {
      runs();
      return false;
    } catch (const Error& error) {
      if (error.finding().id != FindingId::window_too_narrow &&
          error.finding().id != FindingId::buffer_overrun)
        throw;
      return true;
    }
  };
  // Records that are all alike may select more than a whole output was sized for.
  if (strays([&] { try_alike_records(); }) &&
      strays([&] { std::ignore = run_on(*last_, last_->own, Poison::high); }))
    refuse_stray(*launch_, "writes");
}

}  // namespace clfit::launch
