// Matches a launch's arguments with the kernel's parameters, and checks them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "clfit/argument.hpp"
#include "launch/bound_launch.hpp"
#include "launch/kernel_state.hpp"
#include "plan/launch/spec.hpp"

namespace clfit::launch {

/// Refuses whatever is wrong with the launch, except that it may not fit. The arguments come from
/// resolve_arguments(). Of their arrays, only offset tables are read.
BoundLaunch bind_arguments(detail::KernelState& kernel, const Range& range,
                           std::span<const detail::ArgumentData> arguments);

/// Checks that a rebased kernel can know where the range ends in the plan's slices, and how long their rows
/// are.
void check_rebased_plan(const BoundLaunch& launch, const KernelFacts& kernel, const plan::Plan& plan,
                        std::vector<Finding>& warnings);

// The rest are the steps of bind_arguments() that have files of their own.

/// Whether the kernel can run only in rebased mode, or its caller has asked for that.
inline bool asks_for_rebasing(const detail::KernelState& kernel, const Range& range) {
  return !kernel.can_be_rewritten() || kernel.options.rebase || range.is_task.value_or(false);
}

/// Says for each dimension why cutting this rebased launch of a kernel from source may change its result. The
/// string is empty where a cut is proved not to, or is ruled out already.
std::array<std::string, 3> obstacles_to_rebasing(const detail::KernelState& kernel,
                                                 const BoundLaunch& launch);
/// Returns nothing if any cuts along the dimensions that have a bit are proved to keep the result.
std::optional<frontend::Obstacle> obstacle_to_cutting(const detail::KernelState& kernel,
                                                      const BoundLaunch& launch, unsigned dimensions);
/// Returns the obstacle as a clause for LaunchSpec::uncuttable.
std::string reason_not_to_cut(const frontend::Obstacle& obstacle);
/// Whether the rebased launch, uncut, sees its arrays and ids as one without windows does.
bool starts_like_one_launch(const BoundLaunch& launch, const plan::Budget& budget);

/// Refuses a range that has no dimensions or too many, or that is too large to count.
void check_range_form(const Range& range);

/// Returns a spec with the range and no arrays yet. Refuses a range that is malformed, or wrong for the
/// kernel or the device. `divided_bytes` is the size of the host arrays that are divided among the
/// work-items.
plan::LaunchSpec spec_for_range(const detail::KernelState& kernel, const Range& range, bool is_rebased,
                                bool windows_use_group_ids, std::vector<Finding>& warnings,
                                std::uint64_t divided_bytes = 0);

/// Returns a struct in the device's layout. Refuses, as "layout-mismatch" of `what`, a device field that the
/// host lacks or holds as another type.
std::vector<std::byte> repacked_value(const detail::ArgumentData& value, const ElementType& device_type,
                                      const std::string& what);
/// Makes a view of host memory do the same to each element, both ways. Fields that only the host has are left
/// alone.
void repack_elements(ArraySource& source, const ElementType& host_type, const std::string& what);

/// Refuses arrays that would give wrong results, and tells the planner which cuts and sizes to avoid.
void check_arrays(BoundLaunch& launch, const detail::KernelState& state);

/// Makes the offset tables and the limits of a rebased launch follow windows that were set after
/// check_arrays().
void follow_windows(BoundLaunch& launch, const KernelFacts& kernel);

/// Puts the arrays, strips and offset tables through exec::check_operands(). It allows one array as an input
/// and an output, which for a binary must have the same window, and changes `launch` so that the kernel reads
/// what the array held before.
void check_aliases(BoundLaunch& launch, const detail::KernelState& kernel);

/// Sets the shape and the element size of `array`, which has its name and window already. `device_type` is
/// what the parameter points to, and `what` describes the parameter. Refuses a shape that is wrong or
/// ambiguous.
void set_shape(plan::KernelArray& array, const detail::ArgumentData& argument, const ElementType& device_type,
               const plan::LaunchSpec& spec, const std::string& what);

/// Refuses a shape that does not hold exactly so many elements.
void check_element_count(std::uint64_t element_count, const std::vector<std::uint64_t>& shape,
                         const std::string& what);

/// The shape that the range gives an array whose window is made of plain global ids: an axis for each of
/// those, then for the other dimensions, slowest first. It is empty for any other window.
std::vector<std::uint64_t> shape_from_range(std::span<const Subscript> window, const plan::LaunchSpec& spec);

/// Calls `check`. An error that it throws gets the position of the parameter that was being checked.
template <class Check>
void at_parameter(std::size_t position, const Check& check) {
  try {
    check();
  } catch (const Error& error) {
    Finding finding = error.finding();
    finding.argument = position;
    throw Error(std::move(finding), error.stage());
  }
}

}  // namespace clfit::launch
