// Joins a binary or a built-in kernel with the source that it was compiled from.
#pragma once

#include <string>
#include <vector>

#include "frontend/options.hpp"
#include "launch/kernel_state.hpp"

namespace clfit::launch {

/// Answers for an accelerator's offline compiler, which cannot be asked: with the device's extensions, and
/// with the macros by which its vendor's compiler makes itself known.
frontend::DeviceMacros offline_macros(const DeviceInfo& device, const std::string& extensions);

/// Whether one work-item of the kernel can tell itself from another.
bool asks_for_ids(const KernelFacts& kernel);

/// Whether a launch of the binary can be given a global offset. That of a built-in kernel cannot.
bool takes_global_offset(const detail::KernelState& kernel);

/// Lists the kernels that the unit defines or declares.
std::vector<std::string> kernel_names_in(const tree::Unit& unit);

/// Adds what `state.unit` says of its kernel `name` to the facts that the runtime gave. Refuses with
/// "source-mismatch" a source that contradicts those.
void adopt_source(detail::KernelState& state, const std::string& name, unsigned address_bits);

}  // namespace clfit::launch
