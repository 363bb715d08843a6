// Asks a kernel's source whether rebased slices keep its result.
#include <fmt/format.h>

#include <algorithm>

#include "exec/engine_state.hpp"
#include "frontend/access/rebasing/rebasing.hpp"
#include "launch/arguments/binder.hpp"
#include "model/index.hpp"
#include "plan/launch/windows.hpp"

namespace clfit::launch {

std::optional<frontend::Obstacle> obstacle_to_cutting(const detail::KernelState& kernel,
                                                      const BoundLaunch& launch, unsigned dimensions) {
  const plan::LaunchSpec& spec = launch.spec;
  std::vector<std::span<const std::byte>> values(kernel.facts.parameters.size());
  for (const FixedValue& value : launch.fixed_values) values[value.parameter] = value.bytes;
  frontend::RebasedLaunch rebased{
      {spec.dimensions, spec.global, spec.local, spec.offset}, spec.is_task, values};
  rebased.lead_ids = spec.lead_ids;
  rebased.keeps_groups = !spec.may_split_groups;
  for (const StepValue& value : launch.step_values)
    rebased.slice_values.push_back({value.parameter, value.id, value.is_start, value.end_id, value.is_rest});
  for (std::size_t array = 0; array < spec.arrays.size(); ++array) {
    const plan::KernelArray& described = spec.arrays[array];
    const ArraySource& source = launch.sources[array];
    if (!described.on_device)
      rebased.arrays.push_back({source.parameter, described.element_bytes, described.shape, described.window,
                                source.rebased_table});
  }
  return frontend::obstacle_to_rebasing(kernel.analysis->sites, rebased, dimensions);
}

std::string reason_not_to_cut(const frontend::Obstacle& obstacle) {
  return fmt::format("rebased slices might give another result, since the kernel {} ({})", obstacle.reason,
                     obstacle.where);
}

std::array<std::string, 3> obstacles_to_rebasing(const detail::KernelState& kernel,
                                                 const BoundLaunch& launch) {
  const plan::LaunchSpec& spec = launch.spec;
  const auto obstacle_to = [&](unsigned dimensions) -> std::string {
    if (launch.has_other_layouts)
      return "the device lays a struct out otherwise than clfit can prove rebased slices for";
    const auto obstacle = obstacle_to_cutting(kernel, launch, dimensions);
    return obstacle ? reason_not_to_cut(*obstacle) : "";
  };
  std::array<std::string, 3> obstacles;
  unsigned cuttable = 0;
  for (std::size_t d = spec.dimensions; d-- > 0;) {
    if (spec.global[d] <= 1 || !spec.uncuttable[d].empty()) continue;
    obstacles[d] = obstacle_to(cuttable | 1U << d);
    if (obstacles[d].empty()) cuttable |= 1U << d;
  }
  return obstacles;
}

bool starts_like_one_launch(const BoundLaunch& launch, const plan::Budget& budget) {
  const plan::LaunchSpec& spec = launch.spec;
  if (spec.offset != plan::Extents{}) return false;
  if (std::ranges::count(spec.global, 0) > 0) return true;
  const plan::KernelWindows windows(spec, budget);
  for (std::size_t array = 0; array < spec.arrays.size(); ++array) {
    const plan::AccessSummary::Reach reach = windows.summary_of(array).find_reach(spec.ids());
    // A table and the array that it leads into are moved together.
    bool follows_table = false;
    for_each_term(spec.arrays[array].window,
                  [&](const detail::Term& term) { follows_table |= term.kind == detail::Term::Kind::entry; });
    if (reach.runs != reach.span || (!follows_table && reach.span.offset_bytes != reach.lead_bytes))
      return false;
  }
  return true;
}

}  // namespace clfit::launch
