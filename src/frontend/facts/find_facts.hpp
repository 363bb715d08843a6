// Finds the facts about a kernel that hold for every launch.
#pragma once

#include "frontend/access/sites.hpp"
#include "model/kernel_facts.hpp"

namespace clfit::frontend {

/// Code that a constant condition rules out does not count. What the kernel does through a pointer to local
/// memory stays `maybe`.
KernelFacts find_facts(const KernelSites& sites);

/// Returns those of all kernels, in the order of their definitions.
std::vector<KernelFacts> find_facts(const tree::Unit& unit);

}  // namespace clfit::frontend
