// Tries whether a binary without its source reads the tables of a matrix as they are stated.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "launch/verify/margin_run.hpp"

namespace clfit::launch {

/// The first rows of the strips run with ones for all floats. A NaN among the first strip's values then shows
/// in the result, and so must one among the last strip's. Nothing from around the windows may show.
class ChannelTrial {
 public:
  /// The launch has `matrix_values`. It reads the caller's arrays, and makes no call to the device.
  explicit ChannelTrial(std::shared_ptr<DeviceLaunch> launch);

  /// Refuses a launch that fails. It does nothing if no row fits. The caller holds the device's
  /// mutex.
  void run() const;

 private:
  using Windows = std::vector<std::vector<std::byte>>;

  /// One step, which has the first rows of the first strips, or of the last.
  struct Part {
    plan::LaunchPlan plan;
    Windows windows;
    /// The records of the first or of the last strip that has any.
    Interval outer_strip;
  };

  [[nodiscard]] std::optional<Part> make_part(bool is_at_end) const;
  void set_values(Windows& windows, const Interval& records, double value) const;
  [[nodiscard]] RunOutcome run_on(const Part& part, const Windows& windows, Poison margins) const;
  [[nodiscard]] bool shows(const RunOutcome& truth, const RunOutcome& outcome) const;

  std::shared_ptr<DeviceLaunch> launch_;
  std::uint64_t margin_bytes_ = 0;
  std::optional<Part> first_;
  std::optional<Part> last_;
};

}  // namespace clfit::launch
