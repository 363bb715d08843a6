// What the checks of a unit table share. Each function refuses with "bad-unit-table".
#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "accel/table/table.hpp"
#include "base/arithmetic.hpp"

namespace clfit::accel {

struct NamedRange {
  std::string what;
  std::uint64_t start;
  std::uint64_t bytes;
};

class Requirements {
 public:
  explicit Requirements(const HostUnitTable& table) : table_(table) {}

 protected:
  void require(bool holds, std::string_view cause, std::string fix) const {
    if (!holds) refuse_table(table_.source_name, cause, std::move(fix));
  }

  void require_within(std::string_view what, std::uint64_t value, std::uint64_t low,
                      std::uint64_t high) const {
    require(value >= low && value <= high, fmt::format("{} is {}", what, value),
            fmt::format("make it at least {} and at most {}.", low, high));
  }

  void require_apart(std::vector<NamedRange> ranges, std::uint64_t limit, const std::string& fix) const {
    std::ranges::stable_sort(ranges, {}, &NamedRange::start);
    const NamedRange* before = nullptr;
    for (const NamedRange& range : ranges) {
      const std::string here = fmt::format("{}, at {:#x},", range.what, range.start);
      require(range.start % 4 == 0, here + " is not at a multiple of 4", fix);
      require(saturating_add(range.start, range.bytes) <= limit,
              fmt::format("{} ends past {:#x}", here, limit), fix);
      if (before != nullptr) {
        require(before->start + before->bytes <= range.start, here + " overlaps " + before->what, fix);
      }
      before = &range;
    }
  }

  const HostUnitTable& table_;
};

/// The part of check_table that looks at each kernel's registers, arguments and id.
void check_kernels(const HostUnitTable& table);

}  // namespace clfit::accel
