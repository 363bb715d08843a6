// Finds the memory that a device really has left, after an allocation has failed.
#pragma once

#include <cstdint>

#include "exec/engine_state.hpp"

namespace clfit::exec {

/// Shrinks the device's budget until this ends. The caller holds the device's mutex meanwhile.
class BudgetSearch {
 public:
  explicit BudgetSearch(detail::DeviceState& state)
      : state_(state), given_bytes_(state.budget.memory_bytes) {}
  BudgetSearch(const BudgetSearch&) = delete;
  BudgetSearch& operator=(const BudgetSearch&) = delete;
  ~BudgetSearch() { set_budget(given_bytes_); }

  // Each sets the next budget to try, or returns false if none is left.

  /// Call this when the device has refused to hold this many bytes.
  bool after_failure(std::uint64_t asked_bytes);
  /// Call this when no plan fits the present budget.
  bool after_refusal();

  [[nodiscard]] bool has_begun() const { return failed_bytes_ != unlimited; }
  [[nodiscard]] Finding warning() const;

 private:
  bool go_between();
  void set_budget(std::uint64_t memory_bytes);

  detail::DeviceState& state_;
  std::uint64_t given_bytes_;
  std::uint64_t too_few_bytes_ = 0;
  std::uint64_t failed_bytes_ = unlimited;
  bool is_last_try_ = false;
};

}  // namespace clfit::exec
