#include "model/budget.hpp"

#include <fmt/format.h>

#include <vector>

#include "base/bytes.hpp"

namespace clfit::plan {

std::string broken_limits(const MemoryNeed& whole_job, const std::string& largest_array,
                          const Budget& budget) {
  std::vector<std::string> reasons;
  if (whole_job.largest_bytes > budget.max_alloc_bytes) {
    reasons.push_back(fmt::format("the allocation limit (max-alloc is {}, {} needs {})",
                                  format_bytes(budget.max_alloc_bytes), largest_array,
                                  format_bytes(whole_job.largest_bytes)));
  }
  if (whole_job.total_bytes > budget.free_bytes()) {
    reasons.push_back(fmt::format("the memory budget ({} is free, the whole job needs {})",
                                  format_bytes(budget.free_bytes()), format_bytes(whole_job.total_bytes)));
  }
  return fmt::format("{}", fmt::join(reasons, " and "));
}

void refuse_to_fit(const MemoryNeed& smallest, const Budget& budget, const std::string& cause,
                   const Fix& other_fix) {
  const std::string held = budget.reserved_bytes > 0
                               ? fmt::format(", of which device arrays hold {},", budget.reserved_bytes)
                               : "";
  refuse(
      FindingId::does_not_fit,
      fmt::format("{} The smallest slice needs {} bytes of device memory, with a largest buffer of {} bytes; "
                  "the budget is {} bytes{} and the allocation limit {} bytes.",
                  cause, smallest.total_bytes, smallest.largest_bytes, budget.memory_bytes, held,
                  budget.max_alloc_bytes),
      Fix("the smallest limits that would do are {} {}",
          {{Option::memory, std::to_string(saturating_add(smallest.total_bytes, budget.reserved_bytes))},
           {Option::max_alloc, std::to_string(smallest.largest_bytes)}}) +
          (other_fix.text.empty() ? "" : "; or ") + other_fix + ".");
}

}  // namespace clfit::plan
