// Settles what the caller left to the kernel: which parameter a name means, what a text says, and the type
// and shape of a new output.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "launch/kernel_state.hpp"

namespace clfit::launch {

/// Returns the arguments in the order of the kernel's parameters, each with its type, its window and its
/// memory. It calls each MakeArray once, in that order.
std::vector<detail::ArgumentData> resolve_arguments(detail::KernelState& kernel, const Range& range,
                                                    std::span<const Argument> arguments);

/// Refuses a type without a size, or whose size does not hold its numbers or fields. `what` names its owner.
void check_element_type(const ElementType& type, const std::string& what);

/// The result shares the view's owner.
detail::Storage storage_of_view(const ConstArrayView& view);

}  // namespace clfit::launch
