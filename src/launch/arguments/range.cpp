// From the range that a user gives to one that can be launched.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "launch/arguments/binder.hpp"
#include "rules/launch.hpp"
#include "rules/slicing.hpp"

namespace clfit::launch {
namespace {

/// Refuses if neither the caller nor the binary says whether the kernel is a task, since either guess gives
/// wrong results for the other kind of kernel.
bool runs_as_task(const detail::KernelState& kernel, const Range& range) {
  const std::string& name = kernel.facts.name;
  const bool has_several_ids = std::ranges::any_of(range.global, [](std::size_t items) { return items > 1; });
  if (!range.is_task && kernel.is_task == Seen::maybe && has_several_ids) {
    refuse(FindingId::usage,
           fmt::format(
               "kernel \"{}\" has work-groups of one work-item, and its binary does not say whether it is a "
               "task, which loops over its data itself, or must be started for each id of the range {{{}}}.",
               name, fmt::join(range.global, ", ")),
           {"add {} to start it once for each slice, and pass the slice's length as count(x); or use {} if "
            "it calls get_global_id.",
            {{Option::task}, {Option::no_task}}});
  }
  const bool is_task = range.is_task.value_or(kernel.is_task == Seen::yes);
  if (is_task && std::ranges::any_of(kernel.facts.id_calls, [](const auto& call) { return !call.empty(); })) {
    refuse(FindingId::usage, fmt::format("kernel \"{}\" asks for its ids, so it cannot run as a task.", name),
           {"leave out {}.", {{Option::task}}});
  }
  return is_task;
}

/// Prefers a side that divides the range, which then needs no launch for its last, partial groups.
std::uint64_t group_side(std::uint64_t global_items, std::uint64_t most_items, std::uint64_t multiple) {
  if (global_items <= most_items) return std::max<std::uint64_t>(global_items, 1);
  for (std::uint64_t side = round_down(most_items, multiple); 4 * side >= most_items; side -= multiple) {
    if (global_items % side == 0) return side;
  }
  return std::bit_floor(most_items);
}

/// Chooses the local size of a kernel that may have any. It depends on the device, the range and the arrays,
/// and never on the budget, so that other limits give the same bits.
plan::Extents default_local_size(const plan::Extents& global, std::uint64_t divided_bytes, DeviceType type,
                                 const Limits& limits) {
  constexpr std::uint64_t warp_items = 32;
  const bool is_cpu = type == DeviceType::cpu;
  std::uint64_t free_items = is_cpu ? 1024 : 256;
  // A small range is shared out among the compute units.
  std::uint64_t least_groups = 4 * limits.compute_units;
  // A step has several groups for each compute unit. Where each work-item has a long row, the groups must be
  // small for that step to be a small part of a large array.
  if (is_cpu && divided_bytes > 32_MiB) least_groups = std::max(least_groups, divided_bytes / 256_KiB);
  while (free_items > (is_cpu ? 1 : warp_items) &&
         global[0] * global[1] * global[2] / free_items < least_groups)
    free_items /= 2;
  free_items = std::clamp<std::uint64_t>(limits.max_work_group_items, 1, free_items);
  plan::Extents local{1, 1, 1};
  for (std::size_t d = 0; d < 3; ++d) {
    std::uint64_t most_items = std::clamp<std::uint64_t>(limits.max_work_item_sizes.at(d), 1, free_items);
    // On a GPU, a block of rows shares more cache lines than one long row.
    if (!is_cpu && d == 0 && global[1] >= 8) most_items = std::min(most_items, warp_items);
    local.at(d) = group_side(global.at(d), most_items, d > 0 ? 1 : is_cpu ? 8 : warp_items);
    free_items /= local.at(d);
  }
  return local;
}

}  // namespace

void check_range_form(const Range& range) {
  const std::size_t dimensions = range.global.size();
  if (dimensions < 1 || dimensions > 3) {
    refuse(FindingId::usage, fmt::format("the global size has {} dimensions.", dimensions),
           "give one, two or three.");
  }
  for (const auto& [name, sizes] : {std::pair{"local size", &range.local}, {"offset", &range.offset}}) {
    if (sizes->empty() || sizes->size() == dimensions) continue;
    refuse(FindingId::usage,
           fmt::format("the global size has {}, but the {} has {}.", counted(dimensions, "dimension"), name,
                       sizes->size()),
           "give as many, or none.");
  }
  std::uint64_t id_count = 1;
  for (std::size_t d = 0; d < dimensions; ++d) {
    const std::uint64_t end = saturating_add(range.global[d], range.offset.empty() ? 0 : range.offset[d]);
    id_count = saturating_multiply(id_count, std::max<std::uint64_t>(end, 1));
  }
  if (id_count >> 62U != 0) {
    refuse(FindingId::usage,
           fmt::format("the range {{{}}}, with its offset, reaches past 2^62 work-items.",
                       fmt::join(range.global, ", ")),
           "check for a negative number that became a size.");
  }
}

plan::LaunchSpec spec_for_range(const detail::KernelState& kernel, const Range& range, bool is_rebased,
                                bool windows_use_group_ids, std::vector<Finding>& warnings,
                                std::uint64_t divided_bytes) {
  check_range_form(range);
  std::optional<KernelFacts> of_task;
  Limits limits = kernel.engine.device().limits;
  limits.max_work_group_items = kernel.max_group_items;
  const bool is_task = runs_as_task(kernel, range);
  if (is_task) {
    // The device never sees this range, so a local size only makes slices a multiple of it.
    of_task = kernel.facts;
    of_task->required_local_size.reset();
    of_task->group_dependence.clear();
    limits.max_work_group_items = range.local.empty() ? 1 : unlimited;
    limits.max_work_item_sizes = {};
  }
  const KernelFacts& facts = of_task ? *of_task : kernel.facts;
  if (!is_rebased) throw_or_collect(rules::check_id_width(facts, range, limits), warnings);
  const bool has_local = !range.local.empty() || facts.required_local_size;
  const std::optional<Finding> dependence = rules::check_free_of_groups(facts, windows_use_group_ids);
  // Nothing tells what a binary makes of its groups, so a local size that is given is taken at its word.
  const bool keeps_groups =
      dependence || facts.required_local_size || (!kernel.can_be_rewritten() && has_local);

  for (Finding& finding :
       rules::check_range(facts, range, limits,
                          keeps_groups ? rules::PartialGroups::refused : rules::PartialGroups::allowed)) {
    if (finding.id == FindingId::work_dim_mismatch) {
      finding.severity = Severity::error;
      set_fix(finding, "give a global size for each dimension that the kernel uses; a size of 1 is fine.");
    } else if (finding.id == FindingId::local_size_not_dividing && !facts.group_dependence.empty()) {
      finding.message += fmt::format(" It {}, so its last work-group cannot be a smaller one.",
                                     facts.group_dependence.front());
    } else if (finding.id == FindingId::local_size_not_dividing && !dependence &&
               !facts.required_local_size && std::ranges::count(range.local, 0) == 0) {
      finding.severity = Severity::warning;
      finding.message += " The last slice runs in smaller groups.";
    }
    throw_or_collect(std::move(finding), warnings);
  }
  if (!has_local) throw_or_collect(dependence, warnings);

  plan::LaunchSpec spec{.dimensions = range.global.size(),
                        .may_split_groups = !keeps_groups,
                        .rebased = is_rebased,
                        .is_task = is_task};
  std::ranges::copy(range.global, spec.global.begin());
  std::ranges::copy(range.offset, spec.offset.begin());
  if (facts.required_local_size) {
    std::ranges::copy(*facts.required_local_size, spec.local.begin());
  } else if (range.local.empty() || std::ranges::count(range.global, 0) > 0) {
    spec.local =
        default_local_size(spec.global, is_rebased ? 0 : divided_bytes, kernel.engine.device().type, limits);
  } else {
    std::ranges::copy(range.local, spec.local.begin());
  }
  return spec;
}

}  // namespace clfit::launch
