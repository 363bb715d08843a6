#include "launch/binary/cutting.hpp"

#include <algorithm>

#include "exec/engine_state.hpp"
#include "launch/arguments/binder.hpp"
#include "launch/source/accesses.hpp"
#include "launch/source/faults.hpp"
#include "model/index.hpp"
#include "plan/launch/plan.hpp"
#include "plan/launch/windows.hpp"

namespace clfit::launch {
namespace {

const plan::Budget any_size{unlimited, unlimited, 1};

bool has_declared_window(const detail::ArgumentData& argument) { return !is_whole(argument.window); }

/// Whether the arguments, without their windows and with the whole range's counts, mean the same launch.
bool can_drop_windows(const BoundLaunch& launch) {
  if (!launch.is_like_one_launch) return false;
  const plan::KernelWindows windows(launch.spec, any_size);
  for (std::size_t array = 0; array < launch.sources.size(); ++array) {
    const detail::ArgumentData* argument = launch.sources[array].argument;
    if (argument->is_strips()) return false;
    // Such an output keeps its elements outside the window.
    if (argument->use == detail::ArgumentData::Use::overwrite && has_declared_window(*argument) &&
        windows.summary_of(array).find_reach(launch.spec.ids()).span.row_bytes <
            launch.spec.arrays[array].size_bytes())
      return false;
  }
  return true;
}

BoundLaunch without_windows(const BoundLaunch& given, std::span<const detail::ArgumentData> arguments,
                            const BindArguments& bind) {
  const auto plain = std::make_shared<std::vector<detail::ArgumentData>>(arguments.begin(), arguments.end());
  for (detail::ArgumentData& argument : *plain) argument.window.clear();
  for (const StepValue& value : given.step_values) {
    plain->at(value.parameter) = {.type = numeric_type(value.kind),
                                  .bytes = given.bytes_in(given.spec.ids(), value)};
  }
  BoundLaunch whole = bind(*plain);
  whole.own_arguments = plain;
  return whole;
}

/// Keeps whole each dimension along which the source shows a cut by the declared windows to be wrong.
void judge_declared_cuts(const detail::KernelState& kernel, BoundLaunch& launch) {
  plan::LaunchSpec& spec = launch.spec;
  unsigned cuttable = 0;
  launch.is_cut_proved = true;
  for (std::size_t d = spec.dimensions; d-- > 0;) {
    if (spec.global[d] <= 1 || !spec.uncuttable[d].empty()) continue;
    const std::optional<frontend::Obstacle> obstacle =
        obstacle_to_cutting(kernel, launch, cuttable | 1U << d);
    const bool is_used = std::ranges::any_of(spec.arrays, [&](const plan::KernelArray& array) {
      return (dimensions_used(array.window) >> d & 1U) != 0;
    });
    if (obstacle && (obstacle->is_certain || !is_used)) {
      spec.uncuttable[d] = reason_not_to_cut(*obstacle);
    } else {
      cuttable |= 1U << d;
      launch.is_cut_proved &= !obstacle;
    }
  }
}

bool smallest_slice_fits(const BoundLaunch& launch, const plan::Budget& budget) {
  const plan::Plan smallest = plan_smallest_slice(launch);
  return smallest.step_count() > 0 && plan::plan_steps(launch.spec, budget, {&smallest.box(0), 1});
}

/// What a footprint says of the bytes from `begin` to `end`, from the best to the worst.
enum class Fit { inside, unknown, outside };

/// What lies beyond an end of the array is outside it in one launch too, and no fault of the window.
Fit fit_of(const Footprint& footprint, std::int64_t begin, const Region& region, std::uint64_t array_bytes,
           const SiteRuns*& culprit) {
  const std::int64_t end = begin + static_cast<std::int64_t>(region.size_bytes());
  const bool starts_array = region.contiguous() && region.offset_bytes == 0;
  const bool ends_array = region.contiguous() && region.span().end >= array_bytes;
  Fit fit = Fit::inside;
  for (const SiteRuns& site : footprint) {
    if (!site.is_bounded) {
      if (!starts_array || !ends_array) fit = Fit::unknown;
    } else if ((site.runs.begin_bytes < begin && !starts_array) ||
               (site.runs.end_bytes > end && !ends_array)) {
      culprit = &site;
      return Fit::outside;
    }
  }
  return fit;
}

}  // namespace

plan::Plan plan_smallest_slice(const BoundLaunch& launch) {
  const plan::LaunchSpec& spec = launch.spec;
  const plan::Extents granule = plan::granules_of(spec).back();
  Box box = spec.ids();
  for (std::size_t d = 0; d < spec.dimensions; ++d) {
    const std::uint64_t begin = box[d].begin + round_down(spec.global[d] / 2, granule[d]);
    box[d] = box[d].within({begin, saturating_add(begin, granule[d])});
  }
  return plan::plan_steps(spec, any_size, {&box, 1}).value_or(plan::Plan());
}

void explain_whole_array(const detail::KernelState& kernel, const BoundLaunch& launch, Finding& refusal) {
  const std::vector<plan::KernelArray>& arrays = launch.spec.arrays;
  const auto whole_bytes = [](const plan::KernelArray& array) {
    return is_whole(array.window) && !array.on_device ? array.size_bytes() : 0;
  };
  const bool is_cut = !std::ranges::all_of(arrays, is_whole, &plan::KernelArray::window);
  const auto largest = std::ranges::max_element(arrays, {}, whole_bytes);
  if (!is_cut || whole_bytes(*largest) == 0) return;
  const std::size_t parameter = launch.sources[largest - arrays.begin()].parameter;
  for (const frontend::AccessSite& site : kernel.analysis->sites.sites) {
    if (std::ranges::count(site.parameters, parameter) == 0) continue;
    refusal.message +=
        " The index into \"" + largest->name + "\" does not rise with the ids, so a binary needs all of it.";
    refusal.where = kernel.unit->where(site.node->location);
    return;
  }
}

std::vector<std::size_t> tables_of_windows(const detail::KernelState& kernel, const BoundLaunch& launch) {
  std::vector<std::size_t> tables;
  if (!launch.is_like_one_launch || launch.spec.is_task) return tables;
  const LaunchAccesses accesses(kernel, launch);
  for (std::size_t array = 0; array < launch.sources.size(); ++array) {
    if (!is_whole(launch.spec.arrays[array].window))
      std::ranges::copy(accesses.tables_of(array), std::back_inserter(tables));
  }
  return tables;
}

WindowVerdict check_windows(const detail::KernelState& kernel, const BoundLaunch& launch,
                            const plan::Plan& plan) {
  WindowVerdict verdict;
  // Tables can be followed only with true ids, since a slice gets other entries.
  std::optional<LaunchAccesses> with_true_ids;
  if (!tables_of_windows(kernel, launch).empty()) with_true_ids.emplace(kernel, launch);
  Footprint footprint;
  for (std::size_t step = 0; step < plan.step_count(); ++step) {
    LaunchAccesses in_slice(kernel, launch, plan, step);
    for (std::size_t array = 0; array < launch.sources.size(); ++array) {
      const plan::KernelArray& described = launch.spec.arrays[array];
      if (described.on_device || is_whole(described.window)) continue;
      const plan::Window& window = plan.windows(step)[array];
      const bool has_tables = !kernel.analysis->summary.tables_of(launch.sources[array].parameter).empty();
      const SiteRuns* site = nullptr;
      in_slice.find(array, in_slice.ids(), footprint);
      Fit fit = fit_of(footprint, static_cast<std::int64_t>(window.lead_bytes), window.region,
                       described.size_bytes(), site);
      // Without its table, an index is bounded only by its type.
      if (fit == Fit::outside && has_tables) fit = Fit::unknown;
      if (fit == Fit::unknown && has_tables && with_true_ids && window.region.contiguous()) {
        with_true_ids->follow_tables(array);
        with_true_ids->find(array, plan.box(step), footprint);
        fit = fit_of(footprint, static_cast<std::int64_t>(window.region.offset_bytes), window.region,
                     described.size_bytes(), site);
      }
      verdict.is_proved &= fit == Fit::inside;
      if (fit != Fit::outside) continue;
      verdict.narrow =
          narrow_window(kernel.facts, launch, array,
                        "by the kernel's source, the slice with " + plan::describe_box(plan, plan.box(step)),
                        site->writes ? "writes" : "reads");
      if (const auto& sites = kernel.analysis->sites.sites; site->site < sites.size())
        verdict.narrow->where = kernel.unit->where(sites[site->site].node->location);
      return verdict;
    }
  }
  return verdict;
}

BoundLaunch choose_windows(const detail::KernelState& kernel, BoundLaunch given,
                           std::span<const detail::ArgumentData> arguments, const BindArguments& bind) {
  if (std::ranges::count(given.spec.global, 0) > 0) return given;
  const bool has_declarations = !given.step_values.empty() ||
                                std::ranges::any_of(arguments, has_declared_window) ||
                                std::ranges::any_of(arguments, &detail::ArgumentData::is_strips);
  if (!has_declarations) return with_inferred_windows(kernel, std::move(given));

  const plan::Budget& budget = device_state(kernel.engine).budget;
  given.is_like_one_launch = starts_like_one_launch(given, budget);
  judge_declared_cuts(kernel, given);
  if (!can_drop_windows(given)) return given;
  WindowVerdict verdict = check_windows(kernel, given, plan_smallest_slice(given));
  const Box all = given.spec.ids();
  if (const auto uncut = plan::plan_steps(given.spec, any_size, {&all, 1}); uncut && verdict.is_proved)
    verdict = check_windows(kernel, given, *uncut);
  const bool is_proved = given.is_cut_proved && verdict.is_proved;
  if (is_proved && given.spec.uncuttable == std::array<std::string, 3>{} &&
      smallest_slice_fits(given, budget))
    return given;

  BoundLaunch whole = without_windows(given, arguments, bind);
  BoundLaunch inferred = with_inferred_windows(kernel, std::move(whole));
  // Pieces must mean the same on every device, whichever windows it takes.
  if (inferred.spec.global != given.spec.global || !smallest_slice_fits(inferred, budget)) {
    given.report(verdict.narrow);
    return given;
  }
  if (verdict.narrow) {
    verdict.narrow->severity = Severity::warning;
    verdict.narrow->message += " It gets all that it needs, so the result is right.";
    inferred.warnings.push_back(std::move(*verdict.narrow));
  }
  return inferred;
}

}  // namespace clfit::launch
