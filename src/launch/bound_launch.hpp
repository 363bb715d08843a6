// A launch whose arguments have been checked and matched with the kernel's parameters.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "launch/arguments/array_source.hpp"
#include "plan/launch/lockstep.hpp"
#include "plan/launch/spec.hpp"

namespace clfit::launch {

/// A parameter that is the same in every step.
struct FixedValue {
  std::size_t parameter = 0;
  std::vector<std::byte> bytes;  ///< It is empty for local memory.
  std::size_t size_bytes = 0;
};

/// A parameter that gets count() or start() of each step.
struct StepValue {
  std::size_t parameter = 0;
  TypeKind kind = TypeKind::i32;
  Id id;
  bool is_start = false;
  /// Ids from here on are not counted.
  std::optional<std::uint64_t> end_id;
};

/// It points into the arguments that it was bound from, which must outlive it.
struct BoundLaunch {
  plan::LaunchSpec spec;
  /// It has an entry for each of `spec.arrays`.
  std::vector<ArraySource> sources;
  std::vector<FixedValue> fixed_values;
  std::vector<StepValue> step_values;
  std::vector<plan::LockstepStrips> lockstep;
  std::vector<Finding> warnings;
  /// The device arrays that the kernel reads from a copy, because it also writes them as another argument.
  std::vector<std::size_t> copied_inputs;

  /// The work-items that run in a step. In lockstep, a step's box counts records, and all work-items run.
  [[nodiscard]] Box ids_of(const Box& box) const { return lockstep.empty() ? box : spec.ids(); }

  /// What the parameter gets in the step with that box.
  [[nodiscard]] std::uint64_t value_in(const Box& box, const StepValue& value) const {
    const std::size_t d = lockstep.empty() ? value.id.dimension : 0;
    const bool counts_groups = lockstep.empty() && value.id.of_group;
    const std::uint64_t first_id =
        counts_groups ? divide_up(box[d].begin - spec.offset[d], spec.local[d]) : box[d].begin;
    if (value.is_start) return first_id;
    const std::uint64_t id_count = counts_groups ? divide_up(box[d].size(), spec.local[d]) : box[d].size();
    return std::min(id_count, std::max(value.end_id.value_or(unlimited), first_id) - first_id);
  }
};

}  // namespace clfit::launch
