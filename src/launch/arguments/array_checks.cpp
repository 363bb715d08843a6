// What slicing asks of a launch's arrays, taken together.
#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "launch/arguments/binder.hpp"
#include "model/index.hpp"
#include "plan/launch/index_hull.hpp"
#include "plan/launch/windows.hpp"
#include "rules/arguments.hpp"
#include "rules/slicing.hpp"

namespace clfit::launch {
namespace {

void limit_bytes(plan::KernelArray& array, std::uint64_t bytes, const char* reason) {
  if (bytes >= array.max_bytes) return;
  array.max_bytes = bytes;
  array.max_bytes_reason = reason;
}

/// `parameter` is the array's.
std::uint64_t indexed_bytes_of(const plan::KernelArray& array, const Parameter& parameter) {
  return parameter.type.size_bytes > 0 ? parameter.type.size_bytes : array.element_bytes;
}

void limit_to_32_bit_indices(plan::KernelArray& array, const Parameter& parameter) {
  limit_bytes(array, saturating_multiply(indexed_bytes_of(array, parameter), std::uint64_t{1} << 31U),
              "the reach of a rebased kernel's 32-bit indices");
}

void check_array(BoundLaunch& launch, std::size_t position, const KernelFacts& kernel, const Limits& limits) {
  plan::KernelArray& array = launch.spec.arrays[position];
  const ArraySource& source = launch.sources[position];
  const Parameter& parameter = kernel.parameters[source.parameter];
  if (!array.on_device && array.access != plan::Access::scratch)
    launch.report(rules::check_direction(kernel, source.parameter, plan::is_downloaded(array.access)));
  if (array.access == plan::Access::update && parameter.writes != Seen::no) {
    std::optional<Finding> halo = rules::check_no_halo(kernel, source.parameter, array.window);
    // A red-black sweep has such a window, and no race.
    if (halo && launch.is_inferred) halo->severity = Severity::warning;
    launch.report(std::move(halo));
  }
  if (parameter.space == AddressSpace::constant && limits.constant_buffer_bytes > 0)
    limit_bytes(array, limits.constant_buffer_bytes, "the device's limit on constant memory");
  if (source.is_per_step || (launch.spec.rebased && !array.on_device && dimensions_used(array.window) != 0)) {
    limit_to_32_bit_indices(array, parameter);
  } else if (!kernel.from_source) {
    launch.report(rules::check_index_width(kernel, source.parameter,
                                           array.size_bytes() / indexed_bytes_of(array, parameter)));
  } else if (launch.is_inferred && !array.on_device) {
    launch.report(rules::check_address_width(kernel, source.parameter, array.size_bytes(), limits));
  }
}

/// Windows are clipped to their array, but a kernel that follows a damaged table is not.
void check_table_entries(const plan::LaunchSpec& spec) {
  if (spec.global[0] * spec.global[1] * spec.global[2] == 0) return;
  const plan::HullFinder hulls(spec);
  const plan::IdBounds ids(spec, spec.ids());
  for (const plan::KernelArray& array : spec.arrays) {
    for (std::size_t axis = 0; axis < array.window.size(); ++axis) {
      const auto& [begin, end] = array.window[axis];
      if (!begin || !end || same_terms(*begin, *end)) continue;
      for (const Index& bound : {*begin, *end}) {
        if (bound.constant() != 0 || terms_of(bound).size() != 1 ||
            terms_of(bound)[0].kind != detail::Term::Kind::entry)
          continue;
        const plan::Bounds reach = hulls.of(bound, ids);
        if (reach.low >= 0 && static_cast<std::uint64_t>(reach.high) <= array.shape[axis]) continue;
        refuse(FindingId::bad_window,
               fmt::format("the offset table in the window {} leads to position {}, but that axis of \"{}\" "
                           "has {} entries.",
                           describe_window(array.name, array.window), reach.low < 0 ? reach.low : reach.high,
                           array.name, array.shape[axis]),
               "check that the table belongs to this array, and counts from zero.");
      }
    }
  }
}

void mark_tables(BoundLaunch& launch) {
  for (const plan::KernelArray& array : launch.spec.arrays) {
    for_each_term(array.window, [&](const detail::Term& term) {
      for (ArraySource& source : launch.sources)
        source.is_offset_table |=
            term.kind == detail::Term::Kind::entry && source.binding.host == term.table.data;
    });
  }
}

void rebase_table(BoundLaunch& launch, const plan::KernelArray& array, const detail::Term& entry) {
  bool follows_slices = false;
  for (std::size_t table = 0; table < launch.sources.size(); ++table) {
    ArraySource& source = launch.sources[table];
    if (source.binding.host != entry.table.data && source.rebased_table != entry.table) continue;
    const plan::KernelArray& described = launch.spec.arrays[table];
    const Subscript position(*entry.inner);
    follows_slices = described.access == plan::Access::read &&
                     dimensions_used(described.window) == dimensions_used({&position, 1});
    source.rebased_table = entry.table;
    source.binding.host = nullptr;
  }
  if (follows_slices) return;
  refuse(FindingId::bad_window,
         fmt::format("in rebased mode, the offset table in the window {} must be an input with a window "
                     "of its own in the same ids.",
                     describe_window(array.name, array.window)),
         "pass the table as ptr[x:x+2], so that each slice gets its own part, counted from zero.");
}

void rebase_tables(BoundLaunch& launch) {
  for (const plan::KernelArray& array : launch.spec.arrays) {
    for (const Subscript& subscript : array.window)
      plan::for_each_offset(subscript,
                            [&](const detail::Term& entry) { rebase_table(launch, array, entry); });
  }
}

bool is_told_extent(const BoundLaunch& launch, std::size_t d) {
  return std::ranges::any_of(launch.step_values, [&](const StepValue& value) {
    return !value.is_start && !value.is_rest && value.id.dimension == d;
  });
}

/// Keeps a dimension whole if the rebased kernel could not know the extent of a slice along it.
void forbid_unknowable_cuts(BoundLaunch& launch, const KernelFacts& kernel) {
  plan::LaunchSpec& spec = launch.spec;
  for (std::size_t d = 0; d < spec.dimensions; ++d) {
    spec.is_told_extent[d] = is_told_extent(launch, d);
    if (spec.is_told_extent[d]) continue;
    const bool may_ask =
        !kernel.from_source ||
        (kernel.needs_global_size && (kernel.adapts_to_dimensions || !kernel.size_calls[d].empty()));
    const plan::KernelArray* array = spec.array_with_columns_in(d);
    if (spec.is_task && spec.global[d] > 1) {
      spec.uncuttable[d] =
          fmt::format("the kernel is a task, and none of its arguments is count({}), the length of its slice",
                      dimension_names.at(d));
    } else if (array != nullptr && !may_ask) {
      spec.uncuttable[d] = fmt::format(
          "that would shorten the rows of {0}, and the kernel does not get their length as count({1})",
          describe_window(array->name, array->window), dimension_names.at(d));
    }
  }
}

/// The first id along `d` from which on a window lies wholly past the array, if that is within the range.
std::optional<std::uint64_t> first_id_past(const plan::LaunchSpec& spec, const plan::KernelArray& array,
                                           std::size_t d) {
  for (std::size_t axis = 0; axis < array.window.size(); ++axis) {
    const std::optional<Index>& begin = array.window[axis].begin;
    if (!begin || terms_of(*begin).size() != 1) continue;
    const detail::Term& term = terms_of(*begin).front();
    if (term.kind != detail::Term::Kind::id || term.id.dimension != d || term.factor <= 0) continue;
    const std::int64_t entries_left = static_cast<std::int64_t>(array.shape[axis]) - begin->constant();
    std::uint64_t id = divide_up(std::max<std::int64_t>(entries_left, 0), term.factor);
    if (term.id.of_group) id = saturating_add(saturating_multiply(id, spec.local[d]), spec.offset[d]);
    if (id < spec.ids()[d].end) return id;
  }
  return std::nullopt;
}

/// Finds a rebased range that reaches past an array, where the kernel is not told which ids to leave out.
std::optional<Finding> check_range_end(const BoundLaunch& launch, const KernelFacts& kernel,
                                       const plan::Plan& plan) {
  const plan::LaunchSpec& spec = launch.spec;
  for (std::size_t d = 0; d < spec.dimensions; ++d) {
    const bool knows_end = std::ranges::any_of(launch.step_values, [&](const StepValue& value) {
      return value.id.dimension == d && (value.is_start || value.end_id);
    });
    // A constant bound serves a job of one slice, and source is followed to see what guards it.
    const bool may_be_guarded =
        !spec.is_told_extent[d] && (kernel.from_source || plan.box(0)[d].size() == spec.global[d]);
    if (knows_end || may_be_guarded) continue;
    for (const plan::KernelArray& array : spec.arrays) {
      const std::optional<std::uint64_t> end_id =
          array.on_device ? std::nullopt : first_id_past(spec, array, d);
      if (!end_id) continue;
      return make_finding(
          FindingId::rebased_range_end, Severity::error,
          fmt::format(
              "the range goes on to {0} = {1}, but {2} is past the array's end from {0} = {3} on, and "
              "the kernel of a rebased slice cannot know that.",
              dimension_names.at(d), spec.ids()[d].end - 1, describe_window(array.name, array.window),
              *end_id),
          fmt::format(
              "pass the kernel's bound as count({},{}), which leaves those ids out; or pad the array.",
              dimension_names.at(d), *end_id));
    }
  }
  return std::nullopt;
}

/// Warns if a plan gives a rebased kernel shorter rows than its arrays have, with no count() to tell it so.
std::optional<Finding> check_row_lengths(const plan::LaunchSpec& spec, const plan::Plan& plan) {
  for (std::size_t d = 0; d < spec.dimensions; ++d) {
    const plan::KernelArray* array = spec.array_with_columns_in(d);
    if (array == nullptr || spec.is_told_extent[d] ||
        (plan.box(0)[d].size() == spec.global[d] && spec.offset[d] == 0))
      continue;
    return make_finding(
        FindingId::rebased_row_length, Severity::warning,
        fmt::format("the job is cut along {0}, so the rows of {1} arrive shortened to the slice, and no "
                    "parameter is count({0}).",
                    dimension_names.at(d), describe_window(array->name, array->window)),
        fmt::format(
            "pass count({}) as the row length, unless the kernel takes that from get_global_size({}).",
            dimension_names.at(d), d));
  }
  return std::nullopt;
}

}  // namespace

void check_arrays(BoundLaunch& launch, const detail::KernelState& state) {
  const KernelFacts& kernel = state.facts;
  for (std::size_t array = 0; array < launch.sources.size(); ++array)
    check_array(launch, array, kernel, state.engine.device().limits);
  check_aliases(launch, state);
  check_table_entries(launch.spec);
  mark_tables(launch);
  if (launch.spec.rebased) {
    rebase_tables(launch);
    if (launch.lockstep.empty()) forbid_unknowable_cuts(launch, kernel);
  } else if (!launch.step_values.empty() && launch.lockstep.empty()) {
    refuse(FindingId::usage,
           fmt::format(
               "{} is given count() or start() of a slice, but with true ids the kernel sees the whole job.",
               rules::describe_parameter(kernel, launch.step_values.front().parameter)),
           {"pass the whole job's number, or use {}.", {{Option::rebase}}});
  }
}

void follow_windows(BoundLaunch& launch, const KernelFacts& kernel) {
  for (std::size_t array = 0; array < launch.sources.size(); ++array) {
    if (!is_whole(launch.spec.arrays[array].window))
      limit_to_32_bit_indices(launch.spec.arrays[array], kernel.parameters[launch.sources[array].parameter]);
  }
  check_table_entries(launch.spec);
  mark_tables(launch);
  rebase_tables(launch);
  for (std::size_t d = 0; d < launch.spec.dimensions; ++d)
    launch.spec.is_told_extent[d] = is_told_extent(launch, d);
}

void check_rebased_plan(const BoundLaunch& launch, const KernelFacts& kernel, const plan::Plan& plan,
                        std::vector<Finding>& warnings) {
  if (!launch.spec.rebased || !launch.lockstep.empty() || launch.spec.has_inferred_windows) return;
  throw_or_collect(check_range_end(launch, kernel, plan), warnings);
  throw_or_collect(check_row_lengths(launch.spec, plan), warnings);
}

}  // namespace clfit::launch
