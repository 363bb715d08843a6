// A private copy of the data that a small part of a job works on.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "launch/device_launch.hpp"

namespace clfit::launch {

/// The same part of a job, uncut and then cut.
using TwoCuts = std::array<plan::LaunchPlan, 2>;

/// The elements of one array that either cut has in a window, each once, whatever the windows' layouts.
class TrialArray {
 public:
  /// It reads the caller's array, and keeps no reference to it. A device array gets no elements.
  TrialArray(const DeviceLaunch& launch, const TwoCuts& cuts, std::size_t array);

  /// The elements as they are before the first step.
  [[nodiscard]] const std::vector<std::byte>& start() const { return start_; }
  /// Gives new values to long runs of equal elements, such as zeros, in which no fault would show. The values
  /// are no larger than those that the array has, or than 1, since they may be indices.
  void vary(const ElementType& type);
  [[nodiscard]] std::uint64_t hash(std::uint64_t seed) const;

  void fill_window(std::size_t cut, std::size_t step, std::span<const std::byte> elements,
                   std::span<std::byte> window) const;
  void take_window(std::size_t cut, std::size_t step, std::span<const std::byte> window,
                   std::span<std::byte> elements) const;

 private:
  struct Run {
    std::uint64_t window_offset_bytes = 0;
    /// It is first an address or an offset in the array, and then an offset in the elements.
    std::uint64_t place = 0;
    std::uint64_t size_bytes = 0;
  };
  struct StepWindow {
    /// It is empty if the runs cover the window. Otherwise it has the padding, or the entries of a table.
    std::vector<std::byte> bytes;
    std::vector<Run> runs;
  };

  static StepWindow read_step(const DeviceLaunch& launch, const plan::Plan& plan, std::size_t step,
                              std::size_t array);
  void gather_elements();

  std::array<std::vector<StepWindow>, 2> steps_;
  std::vector<std::byte> start_;
};

/// Whether two results are the same, but for the bytes between fields and the rounding of floats. With
/// `is_sum`, that may be the rounding of long sums in another order.
bool results_agree(const ElementType& type, std::span<const std::byte> one, std::span<const std::byte> other,
                   bool is_sum);

/// Whether the two hold the same elements, in any order.
bool is_reordering(const ElementType& type, std::span<const std::byte> one, std::span<const std::byte> other);

}  // namespace clfit::launch
