// What decides the results of a user's launch, for ranks to compare and for a resume journal to store.
#pragma once

#include <span>

#include "exec/job_description.hpp"
#include "launch/kernel_state.hpp"

namespace clfit::launch {

/// The arguments have been bound. Journals store these words, so a change to them needs one in
/// checkpoint/identity_migration.cpp.
void describe_launch(exec::JobDescription& description, const detail::KernelState& kernel, const Range& range,
                     std::span<const detail::ArgumentData> arguments);

}  // namespace clfit::launch
