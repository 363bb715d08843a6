// What a kernel's source says about its accesses, whatever the launch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "frontend/access/summary.hpp"

namespace clfit::launch {

/// What the sites that may reach one parameter's array have in common.
struct ParameterAccesses {
  bool reads = false;
  bool writes = false;
  /// The least common multiple of their alignments.
  std::uint64_t alignment_bytes = 1;
  /// Is set if they all accumulate in this way.
  frontend::Accumulation accumulation = frontend::Accumulation::none;
  std::optional<frontend::Obstacle> obstacle_to_packing;
  std::optional<frontend::Obstacle> obstacle_to_paging;
};

/// It is immutable, and its parts point to each other.
struct KernelAnalysis {
  KernelAnalysis(std::shared_ptr<const tree::Unit> parsed, const tree::Function& kernel,
                 unsigned address_bits);
  KernelAnalysis(const KernelAnalysis&) = delete;
  KernelAnalysis& operator=(const KernelAnalysis&) = delete;

  std::shared_ptr<const tree::Unit> unit;
  frontend::KernelSites sites;
  frontend::KernelSummary summary;
  std::vector<ParameterAccesses> parameters;
  /// The size of the buffer that guards report to.
  std::size_t status_bytes = 0;
};

}  // namespace clfit::launch
