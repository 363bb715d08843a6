#include "exec/schedule/budget_search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/bytes.hpp"
#include "base/error.hpp"

namespace clfit::exec {

bool BudgetSearch::after_failure(std::uint64_t asked_bytes) {
  failed_bytes_ = std::min({failed_bytes_, asked_bytes, state_.budget.memory_bytes});
  state_.memory.trim_kept(0);
  state_.memory.trim_idle(0);
  return go_between();
}

bool BudgetSearch::after_refusal() {
  too_few_bytes_ = state_.budget.memory_bytes;
  return has_begun() && go_between();
}

bool BudgetSearch::go_between() {
  if (is_last_try_) return false;
  const std::uint64_t low_bytes = std::max(too_few_bytes_, state_.budget.reserved_bytes);
  const std::uint64_t gap_bytes = failed_bytes_ - std::min(failed_bytes_, low_bytes);
  // Once no smaller budget is left to try, the given one is tried a last time, since memory may have come
  // free.
  is_last_try_ = gap_bytes <= std::max<std::uint64_t>(failed_bytes_ / 32, 1);
  set_budget(is_last_try_ ? given_bytes_ : low_bytes + gap_bytes / 2);
  return true;
}

void BudgetSearch::set_budget(std::uint64_t memory_bytes) {
  state_.budget.memory_bytes = memory_bytes;
  state_.memory.set_budget(memory_bytes);
}

Finding BudgetSearch::warning() const {
  return make_finding(
      FindingId::budget_shrunk, Severity::warning,
      fmt::format("{} could not hold {}, so the rest of the job was planned again for {}.",
                  state_.device.info.name, format_bytes(failed_bytes_),
                  format_bytes(state_.budget.memory_bytes)),
      {"something else may hold the device's memory; lowering {} spares the attempts.", {{Option::memory}}});
}

}  // namespace clfit::exec
