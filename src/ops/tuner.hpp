// Searches for a kernel's best parameters on a device.
#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "ops/tuning/tuning.hpp"

namespace clfit::ops {

/// Every kernel that can be tuned, on one device or another.
std::vector<const Tunable*> all_tunables();

/// The parameters that the engine uses now; empty if the kernel does not run on its device.
std::optional<Parameters> present_parameters(const Engine& engine, const Tunable& tunable, TypeKind kind);

/// Tries the present parameters, and then always those nearest to the best so far. It starts no candidate
/// that would probably end after the deadline. The engine is left with the best. The kernel must run on its
/// device.
KernelTuning search_parameters(const Engine& engine, const Tunable& tunable, TypeKind kind,
                               std::chrono::steady_clock::time_point deadline);

}  // namespace clfit::ops
