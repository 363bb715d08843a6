// The values that an index takes over a box of work-items.
#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "plan/launch/spec.hpp"

namespace clfit::plan {

/// Both ends included.
struct Bounds {
  std::int64_t low = 0;
  std::int64_t high = 0;
};

/// sum + value * factor, stopping at +-2^62. `sum` lies within those.
std::int64_t add_scaled(std::int64_t sum, std::int64_t value, std::int64_t factor);

/// The global and group ids of a box of work-items.
struct IdBounds {
  IdBounds() = default;
  IdBounds(const LaunchSpec& job, const Box& ids);

  std::array<Bounds, 3> global;
  std::array<Bounds, 3> group;
};

class HullFinder {
 public:
  /// Reads each of the job's tables once, to see whether its entries rise.
  explicit HullFinder(const LaunchSpec& job);

  /// Exact if each dimension appears once; otherwise it may be wider. Values stop at +-2^62. A position
  /// outside a table reads the table's nearer end.
  [[nodiscard]] Bounds of(const Index& index, const IdBounds& ids) const;
  /// Of a term without its factor.
  [[nodiscard]] Bounds of(const detail::Term& term, const IdBounds& ids) const;

 private:
  std::vector<std::pair<detail::Table, bool>> rises_;
};

}  // namespace clfit::plan
