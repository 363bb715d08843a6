#include "launch/source/accesses.hpp"

#include <algorithm>

#include "launch/source/faults.hpp"
#include "plan/inferred/parts.hpp"

namespace clfit::launch {
namespace {

frontend::LaunchShape shape_of_step(const BoundLaunch& launch, const Box& box) {
  const plan::LaunchSpec& spec = launch.spec;
  if (spec.is_task) return {};
  return {spec.dimensions, plan::sides_of(launch.ids_of(box)), spec.local,
          spec.rebased ? spec.first_ids_in(box) : spec.offset};
}

}  // namespace

LaunchAccesses::LaunchAccesses(const detail::KernelState& kernel, const BoundLaunch& launch,
                               const frontend::LaunchShape& shape, const Box& step_box)
    : kernel_(kernel),
      analysis_(*kernel.analysis),
      launch_(launch),
      size_bytes_(analysis_.parameters.size()),
      follows_tables_(launch.sources.size()) {
  for (std::size_t d = 0; d < 3; ++d) ids_[d] = {shape.offset[d], shape.offset[d] + shape.global[d]};
  std::vector<std::span<const std::byte>> values(size_bytes_.size());
  for (const FixedValue& value : launch.fixed_values) {
    values[value.parameter] = value.bytes;
    if (value.bytes.empty()) size_bytes_[value.parameter] = value.size_bytes;
  }
  std::vector<std::vector<std::byte>> step_values;
  step_values.reserve(launch.step_values.size());
  for (const StepValue& value : launch.step_values)
    values[value.parameter] = step_values.emplace_back(launch.bytes_in(step_box, value));
  for (std::size_t array = 0; array < launch.sources.size(); ++array)
    size_bytes_[launch.sources[array].parameter] = launch.spec.arrays[array].size_bytes();
  summary_.emplace(analysis_.summary, shape, values);
}

LaunchAccesses::LaunchAccesses(const detail::KernelState& kernel, const BoundLaunch& launch)
    : LaunchAccesses(kernel, launch,
                     {launch.spec.dimensions, launch.spec.global, launch.spec.local, launch.spec.offset},
                     launch.spec.ids()) {}

LaunchAccesses::LaunchAccesses(const detail::KernelState& kernel, const BoundLaunch& launch,
                               const plan::Plan& plan, std::size_t step)
    : LaunchAccesses(kernel, launch, shape_of_step(launch, plan.box(step)), plan.box(step)) {
  for (std::size_t array = 0; array < launch.sources.size(); ++array)
    size_bytes_[launch.sources[array].parameter] = launch.bytes_seen_in(plan.windows(step)[array], array);
}

std::vector<std::size_t> LaunchAccesses::tables_of(std::size_t array) const {
  std::vector<std::size_t> tables;
  for (const std::size_t parameter : analysis_.summary.tables_of(launch_.sources[array].parameter)) {
    const auto table = std::ranges::find(launch_.sources, parameter, &ArraySource::parameter);
    const auto position = static_cast<std::size_t>(table - launch_.sources.begin());
    const plan::KernelArray& described = launch_.spec.arrays.at(position);
    if (described.access == plan::Access::read && !described.on_device && !table->is_overwritten_meanwhile &&
        !analysis_.parameters[parameter].writes)
      tables.push_back(position);
  }
  return tables;
}

void LaunchAccesses::follow_tables(std::size_t array) {
  follows_tables_[array] = true;
  for (const std::size_t table : tables_of(array))
    tables_.try_emplace(launch_.sources[table].parameter, launch_.sources[table], launch_.spec.arrays[table]);
}

bool LaunchAccesses::is_unbounded(std::size_t array) const {
  return launch_.has_other_layouts || analysis_.sites.needs_whole_array[launch_.sources[array].parameter];
}

void LaunchAccesses::find(std::size_t array, const Box& box, Footprint& footprint) {
  const std::size_t parameter = launch_.sources[array].parameter;
  if (is_unbounded(array)) {
    footprint.assign(1, {.reads = true, .writes = analysis_.parameters[parameter].writes});
    return;
  }
  if (!follows_tables_[array]) return summary_->find(parameter, box, footprint);
  const frontend::TableReader reader = [this](const frontend::TableQuery& query) {
    const auto table = tables_.find(query.parameter);
    return table == tables_.end() ? std::nullopt : table->second.find(query);
  };
  summary_->find(parameter, box, footprint, &reader);
}

unsigned LaunchAccesses::dimensions_of(std::size_t array) const {
  return is_unbounded(array) ? 0 : analysis_.summary.dimensions_of(launch_.sources[array].parameter);
}

std::vector<bool> LaunchAccesses::unproved_sites() {
  const std::size_t site_count = analysis_.sites.sites.size();
  std::vector<bool> unproved;
  if (std::ranges::any_of(ids_, &Interval::empty)) return unproved;
  bool guards_all = false;
  Footprint footprint;
  for (std::size_t array = 0; array < launch_.sources.size(); ++array) {
    if (is_unbounded(array)) {
      guards_all = true;
      continue;
    }
    find(array, ids_, footprint);
    const auto size_bytes = static_cast<std::int64_t>(size_bytes_[launch_.sources[array].parameter]);
    for (const SiteRuns& site : footprint) {
      if (site.is_bounded && site.runs.begin_bytes >= 0 && site.runs.end_bytes <= size_bytes) continue;
      unproved.resize(site_count);
      unproved[site.site] = true;
    }
  }
  if (guards_all) unproved.assign(site_count, true);
  return unproved;
}

void LaunchAccesses::check_for_stray_access() {
  if (launch_.has_other_layouts || std::ranges::any_of(ids_, &Interval::empty)) return;
  const std::optional<frontend::StrayAccess> stray = summary_->find_stray_access(size_bytes_);
  if (!stray) return;
  const std::vector<const tree::Variable*>& parameters = analysis_.sites.kernel->parameters;
  const auto parameter =
      static_cast<std::size_t>(std::ranges::find(parameters, stray->array) - parameters.begin());
  const bool is_parameter = parameter < parameters.size();
  refuse(describe_stray_access(kernel_.facts, analysis_, *stray,
                               is_parameter ? size_bytes_[parameter] : stray->array->type->size_bytes,
                               {launch_.spec.dimensions, launch_.spec.rebased}));
}

bool LaunchAccesses::overwrites_all(std::size_t array) {
  if (std::ranges::any_of(ids_, &Interval::empty)) return false;
  const std::uint64_t size_bytes = launch_.spec.arrays[array].size_bytes();
  Footprint footprint;
  std::vector<plan::Part> parts;
  find(array, ids_, footprint);
  plan::find_parts(footprint, {size_bytes}, parts);
  return !parts.empty() && parts.front().is_overwritten && parts.front().region.row_bytes == size_bytes;
}

bool LaunchAccesses::is_elementwise(std::size_t input_array, std::size_t output_array) {
  return !is_unbounded(input_array) && !is_unbounded(output_array) &&
         !std::ranges::any_of(ids_, &Interval::empty) &&
         summary_->is_elementwise(launch_.sources[input_array].parameter,
                                  launch_.sources[output_array].parameter);
}

}  // namespace clfit::launch
