// Plans a launch whose strips are cut in place of its range.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "model/plan.hpp"
#include "plan/launch/spec.hpp"

namespace clfit::plan {

/// Strips that go through the kernel in lockstep. A step is a run of positions, which gives it a part of
/// every strip. For plain strips a position is one record of each, and for a matrix at most one row of one.
struct LockstepSpec {
  struct Step {
    /// It has the size of each of `arrays`.
    std::vector<std::uint64_t> bytes;
    /// Names an integer that cannot hold its number in this step, as in "the reach of ...", or is empty.
    std::string overflow;
  };

  /// The launch's arrays that each step gets anew.
  std::vector<std::size_t> arrays;
  /// A step needs no less for more positions.
  std::function<Step(const Interval& positions)> measure;
  std::uint64_t position_count = 0;
  /// So many positions give about one record of every strip.
  std::uint64_t positions_per_record = 1;
  /// Lengths of a step, longest first, at which a cut near the start leaves data on both of its sides.
  std::vector<std::uint64_t> granules{1};
  /// No other position needs more than this one, which `smallest_step` describes.
  std::uint64_t largest_position = 0;
  std::string smallest_step = "one record of every strip";
  std::string axis = "records";
  /// Says why the strips must go in one launch, or is empty. `fix` is then a clause with a way out.
  std::string uncuttable;
  Fix fix;
  /// A clause on how an array that is whole could be cut, or empty.
  Fix whole_array_fix;

  [[nodiscard]] bool empty() const { return arrays.empty(); }
};

/// Some consecutive positions of a job, in steps of a limited length.
struct LockstepPart {
  std::uint64_t first_position = 0;
  std::uint64_t positions = unlimited;
  std::uint64_t most_step_positions = unlimited;
};

/// Every step runs the whole range, and its box is its positions. The job's other arrays stay on the device.
Plan plan_lockstep(const LaunchSpec& spec, const LockstepSpec& strips, const Budget& budget,
                   const LockstepPart& part = {});

}  // namespace clfit::plan
