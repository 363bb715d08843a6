#include "launch/source/inference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "exec/engine_state.hpp"
#include "launch/source/faults.hpp"
#include "model/index.hpp"
#include "plan/inferred/parts.hpp"
#include "rules/launch.hpp"

namespace clfit::launch {
namespace {

std::string sentence_on(const std::optional<frontend::Obstacle>& obstacle) {
  return obstacle ? fmt::format("All that must be on the device at once, since the kernel {} ({}).",
                                obstacle->reason, obstacle->where)
                  : "";
}

ByteRuns runs_of_region(const Region& region) {
  const auto begin = static_cast<std::int64_t>(region.offset_bytes);
  return {begin,
          region.row_bytes,
          {{{region.rows, region.row_pitch_bytes}, {region.planes, region.plane_pitch_bytes}}},
          begin,
          static_cast<std::int64_t>(region.span().end)};
}

}  // namespace

Inference::Inference(const detail::KernelState& kernel, BoundLaunch& launch, bool is_verified,
                     const Inference* first)
    : kernel_(kernel), launch_(launch), accesses_(kernel, launch) {
  const KernelAnalysis& analysis = *kernel.analysis;
  const plan::Budget& budget = device_state(kernel.engine).budget;
  if (std::ranges::any_of(launch.spec.arrays, [](const plan::KernelArray& array) {
        return !array.on_device && !is_whole(array.window);
      }))
    declared_.emplace(launch.spec, budget);
  choose_tables(first);
  spec_.is_verified = is_verified;
  spec_.arrays.reserve(launch.sources.size());
  for (std::size_t array = 0; array < launch.sources.size(); ++array) add_array(array);
  guarded_sites_ = is_verified ? std::vector(analysis.sites.sites.size(), true) : accesses_.unproved_sites();
  accesses_.check_for_stray_access();
  if (!guarded_sites_.empty()) spec_.status_bytes = analysis.status_bytes;
  spec_.most_added_buffers =
      rules::free_parameter_bytes(kernel.facts, kernel.engine.device().limits) / sizeof(cl_mem);
  if (const auto& obstacle = analysis.sites.needs_one_launch)
    launch.spec.uncuttable.fill(fmt::format("the kernel {} ({})", obstacle->reason, obstacle->where));
}

bool Inference::is_host_output(std::size_t array) const {
  return !launch_.spec.arrays[array].on_device &&
         kernel_.analysis->parameters[launch_.sources[array].parameter].writes;
}

bool Inference::skips_tables_of_outputs() const {
  for (std::size_t array = 0; array < launch_.sources.size(); ++array) {
    if (is_host_output(array) && !accesses_.follows_tables(array) && !accesses_.tables_of(array).empty())
      return true;
  }
  return false;
}

void Inference::choose_tables(const Inference* first) {
  const std::vector<plan::KernelArray>& arrays = launch_.spec.arrays;
  const plan::Budget& budget = device_state(kernel_.engine).budget;
  plan::MemoryNeed need;
  for (const plan::KernelArray& array : arrays)
    need.add(array.on_device ? 0 : budget.padded(array.size_bytes()));
  for (std::size_t array = 0; array < arrays.size(); ++array) {
    const std::uint64_t bytes = arrays[array].size_bytes();
    const bool is_large =
        bytes > std::min({budget.free_bytes() / 4, budget.max_alloc_bytes, arrays[array].max_bytes});
    const bool may_be_cut = !budget.admits(need) || bytes > arrays[array].max_bytes;
    // Pieces can be told apart only by what they write.
    const bool is_needed = launch_.is_cut_into_pieces && is_host_output(array);
    if (arrays[array].on_device ||
        (first == nullptr && !is_needed && !may_be_cut && is_whole(arrays[array].window)))
      continue;
    const std::vector<std::size_t> tables = accesses_.tables_of(array);
    std::uint64_t table_bytes = 0;
    for (const std::size_t table : tables) table_bytes += arrays[table].size_bytes();
    // Reading a table takes about as long as sending it, so a large one is read only where that spares
    // paging.
    const bool is_worthwhile =
        is_needed || table_bytes <= bytes || (may_be_cut && is_large) || !is_whole(arrays[array].window);
    if (first != nullptr ? first->accesses_.follows_tables(array) : !tables.empty() && is_worthwhile)
      accesses_.follow_tables(array);
  }
}

std::vector<std::size_t> Inference::tables() const {
  std::vector<std::size_t> tables;
  for (std::size_t array = 0; array < launch_.sources.size(); ++array) {
    if (accesses_.follows_tables(array))
      std::ranges::copy(accesses_.tables_of(array), std::back_inserter(tables));
  }
  return tables;
}

void Inference::add_array(std::size_t array) {
  plan::KernelArray& described = launch_.spec.arrays[array];
  const ArraySource& source = launch_.sources[array];
  const ParameterAccesses& accesses = kernel_.analysis->parameters[source.parameter];
  plan::InferredArray& inferred = spec_.arrays.emplace_back();
  inferred.is_written = accesses.writes;
  // These scalars may rule out every write.
  if (is_host_output(array) && !spec_.is_verified && std::ranges::count(launch_.spec.global, 0) == 0) {
    Footprint footprint;
    accesses_.find(array, launch_.spec.ids(), footprint);
    inferred.is_written = std::ranges::any_of(footprint, &SiteRuns::writes);
  }
  spec_.needs_undo |= inferred.is_written && (accesses.reads || source.shares_buffer);
  if (described.on_device) {
    inferred.find = [bytes = described.size_bytes(), writes = accesses.writes](const Box&,
                                                                               Footprint& footprint) {
      footprint.assign(
          1, {.reads = true, .writes = writes, .is_bounded = true, .runs = runs_of_region({0, bytes})});
    };
    return;
  }
  inferred.find = [this, array](const Box& box, Footprint& footprint) {
    accesses_.find(array, box, footprint);
    // What is proved of the whole range holds for each box, even where the box's own bounds are looser.
    for (SiteRuns& site : footprint) site.writes = site.writes && spec_.arrays[array].is_written;
  };
  inferred.dimensions = accesses_.dimensions_of(array);
  inferred.follows_tables = accesses_.follows_tables(array);
  inferred.is_merged = source.is_accumulated;
  // An array that is not in memory as the kernel sees it can only be made from whole elements.
  inferred.unit_bytes =
      std::lcm(accesses.alignment_bytes, source.binding.host == nullptr ? described.element_bytes : 1);
  inferred.packing_obstacle = sentence_on(accesses.obstacle_to_packing);
  inferred.paging_obstacle = sentence_on(accesses.obstacle_to_paging);
  described.start_multiple_bytes = std::lcm(described.start_multiple_bytes, accesses.alignment_bytes);
  if (described.access == plan::Access::overwrite) settle_overwritten(array);
  if (!spec_.is_verified || is_whole(described.window) || accesses.obstacle_to_packing) return;

  // A guard cannot tell the padding before a window from the window, so the window takes it in.
  described.start_multiple_bytes = inferred.unit_bytes =
      std::lcm(inferred.unit_bytes, pointee_bytes(kernel_.facts, source));
  inferred.dimensions = dimensions_used(described.window);
  inferred.paging_obstacle = "A verified launch has no pages.";
  inferred.find = [this, array, writes = accesses.writes](const Box& box, Footprint& footprint) {
    const plan::AccessSummary::Reach reach = declared_->summary_of(array).find_reach(box);
    footprint.assign(1, {.reads = true,
                         .writes = writes,
                         .is_bounded = true,
                         .runs = runs_of_region(reach.runs.value_or(reach.span))});
  };
}

/// What overwrite() leaves of the elements that the kernel skips must not depend on the plan. Those within
/// the declared window become zeros, as in any output, unless that window has gaps or the kernel
/// reaches past it.
void Inference::settle_overwritten(std::size_t array) {
  plan::KernelArray& described = launch_.spec.arrays[array];
  const bool has_items = std::ranges::count(launch_.spec.global, 0) == 0;
  const Interval all{0, has_items ? described.size_bytes() : 0};
  plan::AccessSummary::Reach reach{Region{0, all.end}, {0, all.end}};
  if (has_items && !is_whole(described.window)) {
    // With margins, a window's rows are never widened.
    plan::LaunchSpec exact = launch_.spec;
    exact.margin_bytes = 1;
    reach = plan::KernelWindows(exact, device_state(kernel_.engine).budget)
                .summary_of(array)
                .find_reach(exact.ids());
  }
  const Interval declared = reach.span.span();
  const bool stays_within =
      reach.runs == reach.span && (declared == all || [&] {
        Footprint footprint;
        std::vector<plan::Part> parts;
        accesses_.find(array, launch_.spec.ids(), footprint);
        plan::find_parts(footprint, {described.size_bytes(), spec_.arrays[array].unit_bytes}, parts);
        return parts.empty() || parts[0].region.span().within(declared) == parts[0].region.span();
      }());
  described.access = stays_within ? plan::Access::write : plan::Access::update;
  launch_.sources[array].cleared_bytes = declared;
  spec_.arrays[array].spares_the_rest = declared != all;
}

std::optional<Interval> Inference::declared_bytes(std::size_t array, const Box& box) const {
  if (!declared_ || is_whole(launch_.spec.arrays[array].window)) return std::nullopt;
  return declared_->summary_of(array).find_reach(box).span.span();
}

void Inference::check_declared_windows(const plan::Plan& plan, std::vector<Finding>& warnings) {
  constexpr std::size_t most_checked_steps = 64;
  Footprint footprint;
  std::vector<Region> regions;
  const auto find_narrow_use = [&](std::size_t array, const Box& box) -> const SiteRuns* {
    const Interval declared = declared_bytes(array, box).value();
    accesses_.find(array, box, footprint);
    for (const SiteRuns& site : footprint) {
      regions.clear();
      // Nothing is known against a window where the source allows any element.
      const std::uint64_t array_bytes = launch_.spec.arrays[array].size_bytes();
      if (site.is_bounded) plan::append_regions(site.runs, array_bytes, regions);
      for (const Region& region : regions) {
        if (region.span().within(declared) != region.span() &&
            (site.is_certain || region.row_bytes < array_bytes))
          return &site;
      }
    }
    return nullptr;
  };
  for (std::size_t array = 0; array < launch_.sources.size() && declared_; ++array) {
    const plan::KernelArray& described = launch_.spec.arrays[array];
    if (described.on_device || is_whole(described.window) || described.access == plan::Access::scratch)
      continue;
    for (std::size_t step = 0; step < plan.step_count();
         step += divide_up(plan.step_count(), most_checked_steps)) {
      const SiteRuns* site = find_narrow_use(array, plan.box(step));
      if (site == nullptr) continue;
      Finding& warning = warnings.emplace_back(narrow_hint(kernel_.facts, launch_, array,
                                                           plan::describe_box(plan, plan.box(step)),
                                                           site->writes ? "writes" : "reads"));
      if (const auto& sites = kernel_.analysis->sites.sites; site->site < sites.size())
        warning.where = kernel_.analysis->unit->where(sites[site->site].node->location);
      break;
    }
  }
}

}  // namespace clfit::launch
