// What one launch of a kernel from source may touch, and which of its accesses need a guard.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "launch/bound_launch.hpp"
#include "launch/kernel_state.hpp"
#include "launch/source/table_bounds.hpp"

namespace clfit::launch {

/// It is not safe to share between threads.
class LaunchAccesses {
 public:
  /// The whole launch, with true ids. Both arguments must outlive this.
  LaunchAccesses(const detail::KernelState& kernel, const BoundLaunch& launch);
  /// One step of a plan in rebased mode or in lockstep, as a launch of its own whose arrays are its windows.
  LaunchAccesses(const detail::KernelState& kernel, const BoundLaunch& launch, const plan::Plan& plan,
                 std::size_t step);
  /// A launch of that shape, with the counts and starts of `step_box`.
  LaunchAccesses(const detail::KernelState& kernel, const BoundLaunch& launch,
                 const frontend::LaunchShape& shape, const Box& step_box);

  /// The ids that the kernel gets.
  [[nodiscard]] const Box& ids() const { return ids_; }

  /// Lets the values of other arrays bound this array's footprints. Those must stay as they are.
  void follow_tables(std::size_t array);
  /// The arrays whose values could bound this array's footprints, of those that the launch does not change.
  [[nodiscard]] std::vector<std::size_t> tables_of(std::size_t array) const;
  [[nodiscard]] bool follows_tables(std::size_t array) const { return follows_tables_[array]; }

  void find(std::size_t array, const Box& box, Footprint& footprint);
  /// Has a bit for each dimension that the array's footprints may depend on.
  [[nodiscard]] unsigned dimensions_of(std::size_t array) const;

  /// Says for each site whether it is not proved to stay within its array. It is empty if all are proved.
  std::vector<bool> unproved_sites();
  /// Refuses the launch if one of a few work-items certainly reaches outside an array or local memory.
  void check_for_stray_access();
  /// Whether the launch certainly writes every byte of the array, and reads none through that parameter.
  bool overwrites_all(std::size_t array);
  /// Whether no work-item reads through one parameter what another writes through the other.
  bool is_elementwise(std::size_t input_array, std::size_t output_array);

 private:
  [[nodiscard]] bool is_unbounded(std::size_t array) const;

  const detail::KernelState& kernel_;
  const KernelAnalysis& analysis_;
  const BoundLaunch& launch_;
  Box ids_;
  std::optional<frontend::LaunchSummary> summary_;
  /// It has the size of each parameter that is an array or local memory.
  std::vector<std::uint64_t> size_bytes_;
  std::vector<bool> follows_tables_;
  /// The tables that may be read, by their parameters.
  std::map<std::size_t, TableBounds> tables_;
};

}  // namespace clfit::launch
