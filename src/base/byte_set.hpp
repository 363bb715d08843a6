// Sets of byte offsets, kept as runs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/region.hpp"

namespace clfit {

/// Holds a bounded number of runs, so that its memory and time stay small.
class ByteSet {
 public:
  static constexpr std::size_t max_runs = 4096;

  /// Returns false, and adds nothing, if the set would then have more than max_runs.
  bool add(Interval run) {
    if (run.empty()) return true;
    const auto first =
        std::partition_point(runs_.begin(), runs_.end(), [&](Interval r) { return r.end < run.begin; });
    const auto last =
        std::partition_point(first, runs_.end(), [&](Interval r) { return r.begin <= run.end; });
    if (first == last) {
      if (runs_.size() == max_runs) return false;
      runs_.insert(first, run);
    } else {
      *first = {std::min(run.begin, first->begin), std::max(run.end, (last - 1)->end)};
      runs_.erase(first + 1, last);
    }
    return true;
  }

  /// Adds `run`. If the set is full, it also fills the gaps between its runs, so it never misses a byte.
  void add_at_least(Interval run) {
    if (!add(run)) add({std::min(run.begin, runs_.front().begin), std::max(run.end, runs_.back().end)});
  }

  /// The first run of at least `min_bytes` in `range` that the set lacks; empty if there is none.
  [[nodiscard]] Interval first_gap(Interval range, std::uint64_t min_bytes = 1) const {
    for (auto run = first_after(range.begin); !range.empty(); ++run) {
      const Interval gap{range.begin, run == runs_.end() ? range.end : std::min(run->begin, range.end)};
      if (gap.size() >= min_bytes) return gap;
      if (run == runs_.end()) break;
      range.begin = run->end;
    }
    return {};
  }

  /// The first run that the set has in `range`; empty if there is none.
  [[nodiscard]] Interval first_in(Interval range) const {
    const auto run = first_after(range.begin);
    return run != runs_.end() && run->overlaps(range) ? run->within(range) : Interval{};
  }

  [[nodiscard]] bool empty() const { return runs_.empty(); }
  [[nodiscard]] Interval hull() const {
    return empty() ? Interval{} : Interval{runs_.front().begin, runs_.back().end};
  }
  /// The runs are in order, and none touches another.
  [[nodiscard]] const std::vector<Interval>& runs() const { return runs_; }

 private:
  [[nodiscard]] std::vector<Interval>::const_iterator first_after(std::uint64_t offset) const {
    return std::partition_point(runs_.begin(), runs_.end(), [&](Interval run) { return run.end <= offset; });
  }

  std::vector<Interval> runs_;
};

}  // namespace clfit
