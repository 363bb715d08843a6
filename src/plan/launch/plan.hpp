// Plans a launch by the windows that its user declared.
#pragma once

#include "model/plan.hpp"
#include "plan/launch/spec.hpp"
#include "plan/range/cutter.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace clfit::plan {

/// The plan has the job's arrays, in their order, and a step's box is its global ids. Steps that share a
/// window of an output, other than a whole one, make one slice.
///
/// Refuses a job that cannot fit, or whose slices would write the same elements.
Plan plan_kernel(const LaunchSpec& spec, const Budget& budget);

/// As plan_kernel(), for the pieces of the request.
Plan plan_kernel_pieces(const LaunchSpec& spec, const Budget& budget, const Request& request);

/// Lists the launch's arrays as a plan does.
std::vector<Array> plan_arrays(const LaunchSpec& spec);

// The next four functions also serve the planner of inferred windows.

/// Names the limit that the launch breaks if it runs uncut with these windows, or returns an empty string.
std::string broken_limit(const LaunchSpec& spec, std::span<const Window> whole, const Budget& budget);
/// The longest sides of a verified step, for a range that is cut at multiples of `granule`.
Extents verified_sides(const LaunchSpec& spec, const Extents& granule);
/// Returns a sentence, after a space, with one of the reasons; or an empty string if all are empty.
std::string uncuttable_sentence(const std::array<std::string, 3>& reasons);
/// Refuses the launch if its smallest cut breaks the limit of one array. `kept_whole` ends the message.
void refuse_array_limit(const LaunchSpec& spec, const CutFailure& failure, const std::string& kept_whole);

/// Strips that go through the kernel in lockstep. They are array `data_array` of the launch, and their table
/// is the next array.
struct LockstepStrips {
  std::size_t data_array = 0;
  std::uint64_t record_elements = 1;
  std::uint64_t alignment_elements = 1;
  std::vector<std::uint64_t> strip_elements;

  /// The elements of one strip that lie in these records.
  [[nodiscard]] Interval elements_in(std::size_t strip, const Interval& records) const;
  /// Counts the elements of all strips in these records, with each strip's part padded to the alignment.
  [[nodiscard]] std::uint64_t padded_elements(const Interval& records) const;
};

/// Every step runs the whole range, and its box is its records. The job's other arrays stay on the device.
Plan plan_lockstep(const LaunchSpec& spec, std::span<const LockstepStrips> all_strips, const Budget& budget);

}  // namespace clfit::plan
