// Rules for a launch's range and resources. Each check returns the finding that its comment names, or nothing
// if the rule holds.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "clfit/limits.hpp"
#include "clfit/range.hpp"
#include "model/kernel_facts.hpp"

namespace clfit::rules {

/// Whether the last work-group of a dimension may be smaller than the others.
enum class PartialGroups { refused, allowed };

/// Judges a range of one to three dimensions, whose `local` has as many entries or none:
///
/// - empty-range (warning): a global size is 0. Nothing else is then reported.
/// - work-dim-mismatch (warning): the kernel asks for an id in a dimension that the range lacks.
/// - required-size-mismatch: the local size is not the kernel's reqd_work_group_size.
/// - work-group-too-large: the group has too many work-items, in all or along one dimension.
/// - local-size-not-dividing: a local size is 0, or does not divide the global size. A required size must
///   divide it even if `partial` allows smaller groups.
///
/// With no local size, a required one is judged in its place. At most one of the last three is reported, and
/// its fix names a local size that launches. For a kernel with a lower limit than its device's, lower
/// `limits.max_work_group_items`.
std::vector<Finding> check_range(const KernelFacts& kernel, const Range& given, const Limits& limits,
                                 PartialGroups partial = PartialGroups::refused);

/// work-dim-mismatch (warning): the range extends along a dimension in which the kernel never asks for an id,
/// so many work-items do the same.
std::optional<Finding> check_unused_dimensions(const KernelFacts& kernel, const Range& range);

/// The local size with the most work-items that divides `range.global`, fits the limits, and is no larger
/// than `range.local` (if given) along any dimension. Of several such sizes, it is the widest in x.
std::vector<std::size_t> fitting_local_size(const Range& range, const Limits& limits);

/// local-memory-overflow (error): a work-group needs more local memory than the device has. `argument_bytes`
/// has an entry per parameter; those of `local` pointers count, and so do the kernel's own `local` variables.
/// A binary is not checked if the device reports 16 KiB or less, since FPGA runtimes report that whatever the
/// binary has.
std::optional<Finding> check_local_memory(const KernelFacts& kernel,
                                          std::span<const std::uint64_t> argument_bytes,
                                          const Limits& limits);

/// too-many-args (error): the parameters, with `added_bytes` more (8 per bias of a sliced kernel), exceed the
/// device's limit on argument bytes, or there are more `constant` pointers than it allows. A binary is not
/// checked if the device reports 256 bytes or less, as FPGA runtimes do.
std::optional<Finding> check_parameter_space(const KernelFacts& kernel, const Limits& limits,
                                             std::uint64_t added_bytes = 0);

/// How much of the device's space for parameters the kernel leaves.
std::uint64_t free_parameter_bytes(const KernelFacts& kernel, const Limits& limits);

}  // namespace clfit::rules
