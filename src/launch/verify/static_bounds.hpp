// Stray accesses that show without a launch, by following some work-items through the kernel's source.
// A kernel that passes may still stray: addresses that depend on floats, and most work-items, are not
// followed.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/footprint.hpp"
#include "launch/bound_launch.hpp"
#include "launch/kernel_state.hpp"

namespace clfit::launch {

/// Returns text such as "the slice with x 0:64, y 8:16".
std::string describe_slice(const plan::Plan& plan, std::size_t step);

/// Makes the finding window-too-narrow. `verb` is "reads" or "writes".
Finding narrow_window(const KernelFacts& kernel, const BoundLaunch& launch, std::size_t array,
                      const std::string& slice, std::string_view verb);

/// Finds nothing for a kernel without source, or in lockstep. Both arguments must outlive it.
class StaticBoundsCheck {
 public:
  StaticBoundsCheck(const detail::KernelState& kernel, const BoundLaunch& launch);

  /// Looks at the ends of the arrays and at a few of the plan's steps, of which it has at least one. Refuses,
  /// or adds warnings.
  void check(const plan::Plan& plan, std::vector<Finding>& warnings);

  /// Finds window-too-narrow for an access of the step that lies within its array, but before or after its
  /// window.
  std::optional<Finding> check_windows(const plan::Plan& plan, std::size_t step);

 private:
  /// Follows the work-items `ids` in a launch of those in `launched`.
  frontend::TracedAccesses follow(const Box& ids, const Box& launched);
  /// Offsets and ids are those of the whole job, also in rebased mode.
  frontend::TracedAccesses follow_step(const plan::Plan& plan, std::size_t step);

  /// Finds buffer-overrun for an access beyond an array or local memory: an error for a write, in an offset
  /// table or far outside, and a warning for any other read, whose value the kernel may well drop.
  [[nodiscard]] std::optional<Finding> check_ends(const frontend::TracedAccesses& footprint) const;
  [[nodiscard]] std::optional<Finding> check_windows(const plan::Plan& plan, std::size_t step,
                                                     const frontend::TracedAccesses& footprint) const;
  /// Finds rebased-whole-array if the work-items `ids` touch other elements of a whole array as a slice than
  /// in one launch.
  std::optional<Finding> check_whole_arrays(const Box& ids, const frontend::TracedAccesses& as_slice);

  const KernelFacts& facts_;
  const BoundLaunch& launch_;
  std::optional<frontend::FootprintFinder> finder_;
  std::vector<frontend::ArgumentValue> values_;
  /// It has the size of each parameter that is an array or local memory.
  std::vector<std::optional<std::uint64_t>> size_bytes_;
};

}  // namespace clfit::launch
