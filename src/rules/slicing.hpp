// Rules that a launch must keep to give the same result in slices as it does whole. Each check returns the
// finding that its comment names, or nothing if the rule holds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/error.hpp"
#include "clfit/limits.hpp"
#include "clfit/range.hpp"
#include "clfit/window.hpp"
#include "model/kernel_facts.hpp"

namespace clfit::rules {

/// local-size-required (error): the kernel or one of its windows depends on the work-group's shape. It
/// applies only to a launch that has no local size, given or required.
std::optional<Finding> check_free_of_groups(const KernelFacts& kernel, bool windows_use_group_ids);

/// Whether the windows of neighbouring work-items overlap without being the same.
bool has_halo(std::span<const Subscript> window);

/// halo-in-place (error): `window` has a halo. Pass the window through which the kernel reads an array that
/// it also writes.
std::optional<Finding> check_no_halo(const KernelFacts& kernel, std::size_t index,
                                     std::span<const Subscript> window);

/// index-overflow (warning): a kernel without source sees an array of more than 2^31 elements.
std::optional<Finding> check_index_width(const KernelFacts& kernel, std::size_t index,
                                         std::uint64_t element_count);

/// index-overflow (error): an access at `offset_bytes`, before its array, would lie within it had its index
/// not wrapped around at 2^31. `has_wrapped` is set if that is known.
std::optional<Finding> check_index_wraps(const KernelFacts& kernel, std::size_t index,
                                         std::uint64_t size_bytes, std::int64_t offset_bytes,
                                         bool has_wrapped);

/// output-not-written: the kernel never writes an output. It is an error for a const parameter, and otherwise
/// a warning. input-is-written (warning): the kernel writes an array that is only an input.
std::optional<Finding> check_direction(const KernelFacts& kernel, std::size_t index, bool is_output);

/// index-overflow (error): the ids of a range that is not rebased do not fit the device's size_t.
std::optional<Finding> check_id_width(const KernelFacts& kernel, const Range& range, const Limits& limits);

/// index-overflow (error): an array that the kernel addresses as a whole, as it does unless it is rebased,
/// exceeds the device's address space.
std::optional<Finding> check_address_width(const KernelFacts& kernel, std::size_t index,
                                           std::uint64_t size_bytes, const Limits& limits);

}  // namespace clfit::rules
