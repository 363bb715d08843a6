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
  std::vector<std::byte> bytes;  ///< Empty for local memory.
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

struct BoundLaunch {
  plan::LaunchSpec job;
  /// One for each of the job's arrays.
  std::vector<ArraySource> sources;
  std::vector<FixedValue> fixed_values;
  std::vector<StepValue> step_values;
  std::vector<plan::LockstepStrips> lockstep;
  std::vector<Finding> warnings;
  /// The device arrays that the kernel reads from a copy, because it also writes them as another argument.
  std::vector<std::size_t> copied_inputs;

  /// What the parameter gets in the step that does `work`.
  [[nodiscard]] std::uint64_t value_in(const Box& box, const StepValue& value) const {
    const std::size_t d = lockstep.empty() ? value.id.dimension : 0;
    const bool counts_groups = lockstep.empty() && value.id.of_group;
    const std::uint64_t first_id =
        counts_groups ? divide_up(box[d].begin - job.offset[d], job.local[d]) : box[d].begin;
    if (value.is_start) return first_id;
    const std::uint64_t id_count = counts_groups ? divide_up(box[d].size(), job.local[d]) : box[d].size();
    return std::min(id_count, std::max(value.end_id.value_or(unlimited), first_id) - first_id);
  }
};

}  // namespace clfit::launch
