// Sets of byte offsets, kept as runs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace clfit {

/// Bytes [begin, end).
struct ByteRun {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  [[nodiscard]] bool empty() const { return begin >= end; }
  [[nodiscard]] std::uint64_t size() const { return empty() ? 0 : end - begin; }
  [[nodiscard]] ByteRun within(ByteRun other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  [[nodiscard]] bool overlaps(ByteRun other) const { return !within(other).empty(); }
  [[nodiscard]] ByteRun shifted(std::uint64_t bytes) const { return {begin + bytes, end + bytes}; }
  bool operator==(const ByteRun&) const = default;
};

/// Holds a bounded number of runs, so that its memory and time stay small.
class ByteSet {
 public:
  static constexpr std::size_t max_runs = 4096;

  /// Returns false, and adds nothing, if the set would then have more than max_runs.
  bool add(ByteRun run) {
    if (run.empty()) return true;
    const auto first =
        std::partition_point(runs_.begin(), runs_.end(), [&](ByteRun r) { return r.end < run.begin; });
    const auto last = std::partition_point(first, runs_.end(), [&](ByteRun r) { return r.begin <= run.end; });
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
  void add_at_least(ByteRun run) {
    if (!add(run)) add({std::min(run.begin, runs_.front().begin), std::max(run.end, runs_.back().end)});
  }

  /// The first run of at least `min_bytes` in `range` that the set lacks; empty if there is none.
  [[nodiscard]] ByteRun first_gap(ByteRun range, std::uint64_t min_bytes = 1) const {
    for (auto run = first_after(range.begin); !range.empty(); ++run) {
      const ByteRun gap{range.begin, run == runs_.end() ? range.end : std::min(run->begin, range.end)};
      if (gap.size() >= min_bytes) return gap;
      if (run == runs_.end()) break;
      range.begin = run->end;
    }
    return {};
  }

  /// The first run that the set has in `range`; empty if there is none.
  [[nodiscard]] ByteRun first_in(ByteRun range) const {
    const auto run = first_after(range.begin);
    return run != runs_.end() && run->overlaps(range) ? run->within(range) : ByteRun{};
  }

  [[nodiscard]] bool empty() const { return runs_.empty(); }
  [[nodiscard]] ByteRun hull() const {
    return empty() ? ByteRun{} : ByteRun{runs_.front().begin, runs_.back().end};
  }
  /// The runs are in order, and none touches another.
  [[nodiscard]] const std::vector<ByteRun>& runs() const { return runs_; }

 private:
  [[nodiscard]] std::vector<ByteRun>::const_iterator first_after(std::uint64_t offset) const {
    return std::partition_point(runs_.begin(), runs_.end(), [&](ByteRun run) { return run.end <= offset; });
  }

  std::vector<ByteRun> runs_;
};

}  // namespace clfit
