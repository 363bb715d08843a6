// Findings about accesses outside an array or a declared window.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "frontend/rewrite/rewrite.hpp"
#include "launch/bound_launch.hpp"
#include "launch/source/analysis.hpp"

namespace clfit::launch {

/// How a message is to name a work-item.
struct ItemNaming {
  /// If it is zero, the dimensions after the last id above zero are left out.
  std::size_t dimensions = 0;
  /// The ids and the array are those of a slice.
  bool is_rebased = false;
};

/// Returns buffer-overrun, or index-overflow if the index wrapped around.
Finding describe_stray_access(const KernelFacts& kernel, const KernelAnalysis& analysis,
                              const frontend::StrayAccess& stray, std::uint64_t array_bytes,
                              const ItemNaming& naming);

/// `bytes` start with a GuardStatus.
frontend::GuardStatus status_in(std::span<const std::byte> bytes);

/// Describes the fault that the guards recorded, if there is one. `verified` is set if the launch's declared
/// windows were all that the device held.
std::optional<Finding> describe_fault(const KernelFacts& kernel, const KernelAnalysis& analysis,
                                      const frontend::GuardStatus& status, const ItemNaming& naming,
                                      const BoundLaunch* verified = nullptr);

/// Returns window-too-narrow as an error. `who` is the subject of its message, and `verb` is "reads" or
/// "writes".
Finding narrow_window(const KernelFacts& kernel, const BoundLaunch& launch, std::size_t array,
                      const std::string& who, std::string_view verb);
/// Returns it as a warning, for a launch that did not rely on the window.
Finding narrow_hint(const KernelFacts& kernel, const BoundLaunch& launch, std::size_t array,
                    const std::string& ids, std::string_view verb);

}  // namespace clfit::launch
