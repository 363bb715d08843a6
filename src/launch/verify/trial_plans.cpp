// Chooses the part of a job that a trial runs, and its two cuts.
#include <algorithm>
#include <array>
#include <bit>

#include "base/bytes.hpp"
#include "launch/verify/trial.hpp"
#include "model/index.hpp"

namespace clfit::launch {
namespace {

/// A part has one of these numbers of granules along each side. They are odd where they can be, since logic
/// often happens to be right on powers of two.
constexpr std::array<std::uint64_t, 7> part_granules{191, 47, 23, 11, 5, 3, 2};

/// The whole job as a box of a step.
Box box_of_job(const BoundLaunch& launch) {
  return launch.lockstep.empty() ? launch.spec.ids()
                                 : Box{{{0, launch.lockstep.position_count}, {0, 1}, {0, 1}}};
}

/// Returns the part, and then the boxes that it is cut into; or nothing if some side has a single granule.
std::vector<Box> boxes_of_part(const Box& job, unsigned sides, const plan::Extents& granule,
                               std::uint64_t granule_count, bool is_at_end) {
  std::vector<Box> boxes{job, job};
  for (std::size_t d = 0; d < 3; ++d) {
    if ((sides >> d & 1U) == 0) continue;
    const std::uint64_t available = divide_up(job[d].size(), granule[d]);
    const std::uint64_t count = std::min(granule_count, available);
    if (count < 2) return {};
    const std::uint64_t begin = job[d].begin + (is_at_end ? available - count : 0) * granule[d];
    const Interval part = job[d].within({begin, begin + count * granule[d]});
    const std::uint64_t length = std::max<std::uint64_t>((count - 1) / 2, 1) * granule[d];
    std::vector<Interval> pieces{{begin, begin + length}, {begin + length, part.end}};
    // A short last piece seldom holds the extreme value, which would hide a maximum that is only stored.
    if (count > 2 && std::has_single_bit(sides)) {
      pieces.back().end = begin + 2 * length;
      pieces.push_back({begin + 2 * length, part.end});
    }
    std::vector<Box> cut{boxes.front()};
    cut.front()[d] = part;
    for (const Interval& piece : pieces) {
      for (const Box& box : std::span(boxes).subspan(1)) cut.emplace_back(box)[d] = piece;
    }
    boxes = std::move(cut);
  }
  return boxes;
}

/// Plans as many steps as there are boxes, over the positions of them all.
std::optional<plan::Plan> plan_in_lockstep(const plan::LaunchSpec& spec, const plan::LockstepSpec& strips,
                                           const plan::Budget& budget, std::span<const Box> boxes) {
  const Interval positions{boxes.front()[0].begin, boxes.back()[0].end};
  const std::uint64_t step_positions = std::max(boxes.front()[0].size(), boxes.back()[0].size());
  try {
    plan::Plan plan =
        plan::plan_lockstep(spec, strips, budget, {positions.begin, positions.size(), step_positions});
    return plan.step_count() == boxes.size() ? std::optional(std::move(plan)) : std::nullopt;
  } catch (const Error& error) {
    if (error.finding().id != FindingId::does_not_fit && error.finding().id != FindingId::index_overflow)
      throw;
    return std::nullopt;
  }
}

std::optional<TrialPlans> plans_of(const BoundLaunch& launch, const plan::Budget& budget,
                                   std::span<const Box> boxes) {
  plan::LaunchSpec spec = launch.spec;
  const auto plan_boxes = [&](std::span<const Box> steps) {
    return launch.lockstep.empty() ? plan::plan_steps(spec, budget, steps)
                                   : plan_in_lockstep(spec, launch.lockstep, budget, steps);
  };
  for (const std::uint64_t margin_bytes : {budget.padded(16_KiB), budget.alignment_bytes, std::uint64_t{0}}) {
    spec.margin_bytes = margin_bytes;
    std::optional<plan::Plan> uncut = plan_boxes(boxes.first(1));
    std::optional<plan::Plan> cut = uncut ? plan_boxes(boxes.subspan(1)) : std::nullopt;
    if (cut) return TrialPlans{{{{std::move(*uncut)}, {std::move(*cut)}}}, margin_bytes};
  }
  return std::nullopt;
}

/// The bytes of the windows that are not the same in every step.
std::uint64_t moving_bytes_of(const BoundLaunch& launch, const plan::Plan& uncut) {
  std::uint64_t bytes = 0;
  for (std::size_t array = 0; array < launch.sources.size(); ++array) {
    if (launch.sources[array].is_per_step || !is_whole(launch.spec.arrays[array].window))
      bytes += uncut.windows(0)[array].region.size_bytes();
  }
  return bytes;
}

}  // namespace

unsigned cut_sides_of(const BoundLaunch& launch, const plan::Plan& plan) {
  if (!launch.lockstep.empty()) return plan.step_count() > 1 ? 1 : 0;
  unsigned sides = 0;
  for (std::size_t step = 0; step < plan.step_count(); ++step) {
    for (std::size_t d = 0; d < 3; ++d) sides |= plan.box(step)[d] != launch.spec.ids()[d] ? 1U << d : 0;
  }
  return sides;
}

unsigned cuttable_sides_of(const BoundLaunch& launch) {
  if (!launch.lockstep.empty()) return 0;
  const plan::Extents finest = plan::granules_of(launch.spec).back();
  unsigned sides = 0;
  for (std::size_t d = 0; d < 3; ++d) sides |= finest[d] < launch.spec.global[d] ? 1U << d : 0;
  return sides;
}

std::optional<TrialPlans> plan_trial(const BoundLaunch& launch, const plan::Budget& budget, unsigned sides,
                                     bool is_at_end) {
  constexpr std::uint64_t enough_bytes = 512_KiB;
  constexpr std::uint64_t least_volume = 200;
  const Box job = box_of_job(launch);
  std::vector<plan::Extents> granules;
  if (launch.lockstep.empty()) {
    granules = plan::granules_of(launch.spec);
  } else {
    for (const std::uint64_t positions : launch.lockstep.granules) granules.push_back({positions, 1, 1});
  }
  // Whole groups come first, since a runtime may compile anew for smaller ones. Only where nothing else will
  // do is the part a large share of the job, and in lockstep, where finer granules may hold little data.
  for (const std::uint64_t least_parts : {launch.lockstep.empty() ? 16U : 1U, 1U}) {
    for (const plan::Extents& granule : granules) {
      for (const std::uint64_t count : part_granules) {
        const std::vector<Box> boxes = boxes_of_part(job, sides, granule, count, is_at_end);
        if (boxes.empty()) break;
        const bool is_shortest = count <= 3;
        const std::uint64_t volume = plan::volume_of(boxes[0]);
        if (volume > std::max(plan::volume_of(job) / (is_shortest ? least_parts : 64), least_volume))
          continue;
        std::optional<TrialPlans> plans = plans_of(launch, budget, boxes);
        if (plans && (is_shortest || moving_bytes_of(launch, plans->cuts[0].plan) <= enough_bytes))
          return plans;
      }
    }
  }
  return std::nullopt;
}

}  // namespace clfit::launch
