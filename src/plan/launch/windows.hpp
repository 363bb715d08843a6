// Turns the windows that a user declared into access summaries, and into rules on where the range may be cut.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "plan/launch/index_hull.hpp"
#include "plan/launch/spec.hpp"
#include "plan/range/spec.hpp"

namespace clfit::plan {

/// Visits the table entries of a subscript that are positions, which a rebased slice counts from zero. In
/// ptr[x]:ptr[x]+n[x] and in 8*x:8*x+n[x], n holds lengths, which stay as they are.
void for_each_offset(const Subscript& subscript, const std::function<void(const detail::Term&)>& visit);

class KernelWindows {
 public:
  /// Both must outlive this.
  KernelWindows(const LaunchSpec& spec, const Budget& budget);
  KernelWindows(const KernelWindows&) = delete;
  KernelWindows& operator=(const KernelWindows&) = delete;

  [[nodiscard]] const BlockSummary& summary_of(std::size_t array) const { return *summaries_[array]; }

  /// Describes the launch's arrays for the planner of ranges. The result is valid for as long as this is.
  [[nodiscard]] std::vector<RangeArray> summarize() const;
  /// Returns what a rebased slice subtracts from the entries of a table.
  [[nodiscard]] std::int64_t table_base(const detail::OffsetTable& table, const IdBounds& ids) const;

 private:
  class Summary;

  /// Returns the position in the array of what a rebased kernel calls position 0 of this axis.
  [[nodiscard]] std::int64_t origin_of(const Subscript& subscript, const IdBounds& ids) const;

  const LaunchSpec& spec_;
  const Budget& budget_;
  HullFinder hulls_;
  std::vector<std::unique_ptr<BlockSummary>> summaries_;
};

/// Sets the granules, the longest sides and the ragged dimension of `range`. Returns for each dimension why
/// it stays whole, or an empty string. Refuses a rebased launch whose windows cannot follow its offset.
std::array<std::string, 3> set_cut_rules(const LaunchSpec& spec, RangeSpec& range);

}  // namespace clfit::plan
