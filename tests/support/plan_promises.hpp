// What every plan must keep to, whatever its job.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "clfit/error.hpp"
#include "model/plan.hpp"
#include "support/property.hpp"

namespace clfit::test {

inline std::vector<Interval> rows_of(const Region& region) {
  std::vector<Interval> rows;
  for (std::uint64_t plane = 0; plane < region.planes && region.row_bytes > 0; ++plane) {
    for (std::uint64_t row = 0; row < region.rows; ++row) {
      const std::uint64_t begin =
          region.offset_bytes + plane * region.plane_pitch_bytes + row * region.row_pitch_bytes;
      rows.push_back({begin, begin + region.row_bytes});
    }
  }
  return rows;
}

inline bool holds_byte(const Region& region, std::uint64_t byte) {
  if (byte < region.offset_bytes) return false;
  std::uint64_t rest = byte - region.offset_bytes;
  if (region.planes > 1)
    rest -= std::min(rest / region.plane_pitch_bytes, region.planes - 1) * region.plane_pitch_bytes;
  if (region.rows > 1)
    rest -= std::min(rest / region.row_pitch_bytes, region.rows - 1) * region.row_pitch_bytes;
  return rest < region.row_bytes;
}

inline void assert_within_limits(const plan::Plan& plan) {
  const plan::Budget& budget = plan.budget();
  RC_ASSERT(plan.needed_bytes() <= budget.free_bytes());
  for (std::size_t step = 0; step < plan.step_count(); ++step) {
    for (std::size_t array = 0; array < plan.arrays().size(); ++array) {
      const plan::Window& window = plan.windows(step)[array];
      const std::uint64_t bytes =
          plan.arrays()[array].packed ? window.region.size_bytes() : window.region.span_bytes();
      RC_ASSERT(window.device_bytes <= budget.max_alloc_bytes &&
                window.device_bytes % budget.alignment_bytes == 0 &&
                (window.device_bytes == 0 || window.device_bytes >= window.lead_bytes + bytes));
    }
  }
}

/// Asserts that no byte of the array is downloaded twice, and returns how many are downloaded.
inline std::uint64_t assert_written_once(const plan::Plan& plan, std::size_t array) {
  std::vector<Interval> written;
  for (std::size_t step = 0; step < plan.step_count(); ++step) {
    if (plan.inherits(step, array)) continue;
    for (const Interval& row : rows_of(plan.windows(step)[array].region)) written.push_back(row);
  }
  std::sort(written.begin(), written.end(),
            [](const Interval& a, const Interval& b) { return a.begin < b.begin; });
  std::uint64_t bytes = 0;
  for (std::size_t index = 0; index < written.size(); ++index) {
    if (index > 0) RC_ASSERT(written[index - 1].end <= written[index].begin);
    bytes += written[index].size();
  }
  return bytes;
}

inline std::vector<Piece> pieces_of(const plan::Plan& plan) {
  std::vector<Piece> pieces;
  pieces.reserve(plan.slices().size());
  for (const plan::Slice& slice : plan.slices()) pieces.push_back(slice.part);
  return pieces;
}

/// Returns the budget with the limits that a does-not-fit finding recommends.
inline plan::Budget recommended_budget(const Error& error, plan::Budget budget) {
  const std::vector<OptionChange>& changes = error.finding().changes;
  if (error.finding().id != FindingId::does_not_fit || changes.size() < 2) RC_FAIL(error.what());
  RC_ASSERT(changes[0].option == Option::memory && changes[1].option == Option::max_alloc);
  budget.memory_bytes = std::stoull(changes[0].value);
  budget.max_alloc_bytes = std::stoull(changes[1].value);
  return budget;
}

}  // namespace clfit::test
