// Finds the memory that a device really has left, after an allocation has failed.
#pragma once

#include <cstdint>

#include "exec/engine_state.hpp"

namespace clfit::exec {

/// Shrinks the device's budget until this ends. The caller holds the device's mutex meanwhile.
class BudgetSearch {
 public:
  explicit BudgetSearch(detail::DeviceState& engine)
      : engine_(engine), given_bytes_(engine.budget.memory_bytes) {}
  BudgetSearch(const BudgetSearch&) = delete;
  BudgetSearch& operator=(const BudgetSearch&) = delete;
  ~BudgetSearch() { set_budget(given_bytes_); }

  // Each sets the next budget to try, or returns false if none is left.

  /// The device refused to hold this much.
  bool after_failure(std::uint64_t asked_bytes);
  /// No plan fits the present budget.
  bool after_refusal();

  [[nodiscard]] bool has_begun() const { return failed_bytes_ != unlimited; }
  [[nodiscard]] Finding warning() const;

 private:
  bool go_between();
  void set_budget(std::uint64_t memory_bytes);

  detail::DeviceState& engine_;
  std::uint64_t given_bytes_;
  std::uint64_t too_few_bytes_ = 0;
  std::uint64_t failed_bytes_ = unlimited;
  bool is_last_try_ = false;
};

}  // namespace clfit::exec
