// The values that an index takes over a box of work-items.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "plan/launch/spec.hpp"

namespace clfit::plan {

/// An interval of signed values that includes both its ends.
struct Bounds {
  std::int64_t low = 0;
  std::int64_t high = 0;
};

/// Returns sum + value * factor, saturated at +-2^62. `sum` must lie within those limits.
std::int64_t add_scaled(std::int64_t sum, std::int64_t value, std::int64_t factor);

/// The ids of a box of work-items. By default, all are zero.
class IdBounds {
 public:
  IdBounds() = default;
  /// `spec` must outlive this.
  IdBounds(const LaunchSpec& spec, const Box& box) : spec_(&spec), box_(box) {}

  [[nodiscard]] Bounds of(Id id) const;
  /// What a rebased kernel gets for the id in the box's first work-item.
  [[nodiscard]] std::int64_t rebased_first(Id id) const {
    return spec_ == nullptr || id.of_group
               ? 0
               : static_cast<std::int64_t>(spec_->first_ids_in(box_)[id.dimension]);
  }

 private:
  const LaunchSpec* spec_ = nullptr;
  Box box_;
};

class HullFinder {
 public:
  /// Reads each table once to see whether it is sorted, since the bounds are then its entries at the ends.
  explicit HullFinder(const LaunchSpec& spec);

  /// Bounds an index, exactly if each dimension appears in it once. Values saturate at +-2^62. A position
  /// outside a table reads the table's nearer end.
  [[nodiscard]] Bounds of(const Index& index, const IdBounds& ids) const;
  /// Bounds a term without applying its factor.
  [[nodiscard]] Bounds of(const detail::Term& term, const IdBounds& ids) const;

 private:
  std::vector<std::pair<detail::OffsetTable, bool>> is_sorted_;
};

}  // namespace clfit::plan
