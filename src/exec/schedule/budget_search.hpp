// Shrinks a device's budget after a failed allocation.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.hpp"
#include "base/bytes.hpp"
#include "base/error.hpp"
#include "exec/engine_state.hpp"

namespace clfit::exec {

/// Finds the memory that a device really has left after an allocation has failed, by shrinking its budget
/// until this ends. The caller holds the device's mutex meanwhile.
class BudgetSearch {
 public:
  explicit BudgetSearch(detail::DeviceState& state)
      : state_(state), given_bytes_(state.budget.memory_bytes) {}
  BudgetSearch(const BudgetSearch&) = delete;
  BudgetSearch& operator=(const BudgetSearch&) = delete;
  ~BudgetSearch() {
    if (has_begun()) set_budget(given_bytes_);
  }

  /// Sets the next budget to try after a failed allocation, or returns false if none is left.
  bool after_failure() {
    failed_bytes_ = std::min({failed_bytes_, state_.memory.asked_bytes(), state_.budget.memory_bytes});
    state_.memory.trim_kept(0);
    state_.memory.trim_idle(0);
    return go_between();
  }

  /// Does the same when no plan fits the present budget.
  bool after_refusal() {
    too_few_bytes_ = state_.budget.memory_bytes;
    return has_begun() && go_between();
  }

  [[nodiscard]] bool has_begun() const { return failed_bytes_ != unlimited; }

  [[nodiscard]] Finding warning() const {
    return make_finding(FindingId::budget_shrunk, Severity::warning,
                        fmt::format("{} could not hold {}, so the rest of the job was planned again for {}.",
                                    state_.device.info.name, format_bytes(failed_bytes_),
                                    format_bytes(state_.budget.memory_bytes)),
                        {"something else may hold the device's memory; lowering {} spares the attempts.",
                         {{Option::memory}}});
  }

 private:
  bool go_between() {
    if (is_last_try_) return false;
    const std::uint64_t low_bytes = std::max(too_few_bytes_, state_.budget.reserved_bytes);
    const std::uint64_t gap_bytes = failed_bytes_ - std::min(failed_bytes_, low_bytes);
    // Once no smaller budget is left to try, the given one is tried a last time, since memory may have come
    // free.
    is_last_try_ = gap_bytes <= std::max<std::uint64_t>(failed_bytes_ / 32, 1);
    set_budget(is_last_try_ ? given_bytes_ : low_bytes + gap_bytes / 2);
    return true;
  }

  void set_budget(std::uint64_t memory_bytes) {
    state_.budget.memory_bytes = memory_bytes;
    state_.memory.set_budget(memory_bytes);
  }

  detail::DeviceState& state_;
  std::uint64_t given_bytes_;
  std::uint64_t too_few_bytes_ = 0;
  std::uint64_t failed_bytes_ = unlimited;
  bool is_last_try_ = false;
};

}  // namespace clfit::exec
