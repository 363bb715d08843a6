#include "accel/hls/range_needs.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace clfit::accel {
namespace {

namespace value = firmware::value;

/// What a unit can know of one dimension of its range.
struct AxisKnowledge {
  const TableKernel& kernel;
  std::size_t axis;

  [[nodiscard]] bool has(std::size_t triple) const { return kernel.range_registers.at(triple + axis) != 0; }
  [[nodiscard]] bool tells_groups_apart() const { return has(value::group_id) || has(value::global_id); }
  /// The scheduler gives a unit that cannot tell groups apart only ranges of one group.
  [[nodiscard]] bool has_one_group() const { return !kernel.whole_range && !tells_groups_apart(); }
  [[nodiscard]] bool is_given_local_size() const {
    return kernel.required_local_size.at(axis) != 0 || has(value::local_size) ||
           (has(value::global_size) && has(value::num_groups));
  }
  [[nodiscard]] bool knows_local_size() const {
    return is_given_local_size() || (has(value::global_size) && has_one_group());
  }
  [[nodiscard]] bool knows_global_size() const {
    return has(value::global_size) || (knows_local_size() && (has(value::num_groups) || has_one_group()));
  }
  [[nodiscard]] bool knows_group_count() const {
    return has(value::num_groups) || has_one_group() || (knows_local_size() && has(value::global_size));
  }
};

void add_range_warning(std::vector<Finding>& warnings, FindingId id, std::string message, std::string fix) {
  warnings.push_back(make_finding(id, Severity::warning, std::move(message), std::move(fix)));
}

void require_sizes(const AxisKnowledge& unit, const KernelFacts& source) {
  const auto require = [&](bool known, const std::string& call, std::size_t triple, std::string fix) {
    if (known) return;
    refuse(FindingId::hls_header_mismatch,
           fmt::format("kernel \"{}\" calls {}, but its unit has no register {} to learn that size from.",
                       unit.kernel.name, call, range_value_name(triple + unit.axis)),
           std::move(fix), source.where);
  };
  constexpr const char* give_true_source =
      "give the source that the unit was built from, or remove the call if its result is not used.";
  constexpr const char* give_local_size =
      "the unit was built for one local size: give it with --local, or with reqd_work_group_size in the "
      "source.";
  const std::string& id_call = source.id_calls.at(unit.axis);
  const std::string& size_call = source.size_calls.at(unit.axis);
  // A unit that handles the whole range may take its bounds from an argument.
  if (!unit.kernel.whole_range &&
      (id_call.starts_with("get_global_id") || id_call.starts_with("get_local_id")))
    require(unit.knows_local_size(), id_call, value::local_size, give_local_size);
  if (size_call.starts_with("get_local_size"))
    require(unit.knows_local_size(), size_call, value::local_size, give_local_size);
  if (size_call.starts_with("get_global_size"))
    require(unit.knows_global_size(), size_call, value::global_size, give_true_source);
  if (size_call.starts_with("get_num_groups"))
    require(unit.knows_group_count(), size_call, value::num_groups, give_true_source);
}

void warn_of_ids(const AxisKnowledge& unit, const std::string& call, std::vector<Finding>& warnings) {
  const bool global = call.starts_with("get_global_id");
  if (unit.has(value::global_id) || !(global || call.starts_with("get_group_id"))) return;
  if (unit.has(value::group_id) && (!global || unit.has(value::global_offset))) return;
  const std::size_t lacking = unit.has(value::group_id) ? value::global_offset : value::group_id;
  add_range_warning(
      warnings, FindingId::hls_range_register_missing,
      fmt::format(
          "kernel \"{}\" calls {}, but has no register {}, so a launch in which that is not 0 will fail.",
          unit.kernel.name, call, range_value_name(lacking + unit.axis)),
      "launch it only with ranges in which that is 0, or check that the unit was built from this source.");
}

}  // namespace

void check_range_needs(TableKernel& kernel, const KernelFacts* source, bool is_task,
                       std::vector<Finding>& warnings) {
  const std::array<AxisKnowledge, 3> axes{{{kernel, 0}, {kernel, 1}, {kernel, 2}}};
  if (source != nullptr) {
    for (const AxisKnowledge& axis : axes) require_sizes(axis, *source);
    // The facts name only the first call in each dimension.
    if (source->needs_global_size &&
        std::ranges::none_of(axes,
                             [](const AxisKnowledge& axis) {
                               return axis.has(value::global_size) || axis.has(value::num_groups);
                             }) &&
        !std::ranges::all_of(axes, &AxisKnowledge::has_one_group)) {
      refuse(
          FindingId::hls_header_mismatch,
          fmt::format("kernel \"{}\" asks for the size of its range, but its unit has no register for that.",
                      kernel.name),
          "give the source that the unit was built from.", source->where);
    }
  }
  if (kernel.is_regrouped()) {
    add_range_warning(
        warnings, FindingId::hls_large_group,
        fmt::format(
            "kernel \"{}\" is built for groups of {} work-items, and the driver allows {}. The scheduler "
            "will cut each launch into the kernel's own groups.",
            kernel.name, fmt::join(kernel.required_local_size, " x "), firmware::driver_max_group_items),
        "launch it without a local size, over a whole number of its groups.");
  }
  if (kernel.whole_range) return;
  if (std::ranges::none_of(axes, &AxisKnowledge::tells_groups_apart)) {
    if (is_task && std::ranges::max(kernel.range_registers) == 0) return;
    return add_range_warning(warnings, FindingId::hls_no_group_id,
                             fmt::format("kernel \"{}\" has no register for a group's id, so a launch of "
                                         "more than one work-group will fail.",
                                         kernel.name),
                             "if one start handles the whole range, give --whole-range.");
  }
  // No source rules out that the size matters: its body may be empty, and the facts name only some calls.
  if (std::ranges::none_of(axes, &AxisKnowledge::is_given_local_size)) {
    kernel.is_local_size_unknown = true;
    add_range_warning(
        warnings, FindingId::hls_range_register_missing,
        fmt::format(
            "kernel \"{}\" has no register local_size_x, so it was built for one local size, and these "
            "files do not say which. Until the table has it, the kernel cannot be packed or simulated.",
            kernel.name),
        "give that size with --local, or with reqd_work_group_size in the source.");
  }
  if (source == nullptr) return;
  for (const AxisKnowledge& axis : axes) warn_of_ids(axis, source->id_calls.at(axis.axis), warnings);
}

}  // namespace clfit::accel
