// Calling the user's code from a job.
#pragma once

#include <cstddef>

namespace clfit::detail {
struct EngineState;
}

namespace clfit::run {

/// Calls the engine's on_progress, if it has one. Throws what that throws, and "used-after-fork" in a child
/// that it forked.
void report_progress(detail::EngineState& engine, std::size_t finished_slices, std::size_t total_slices);

}  // namespace clfit::run
