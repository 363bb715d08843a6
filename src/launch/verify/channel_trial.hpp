// Tries whether a binary without its source reads the tables of its strips as they are stated.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "launch/verify/margin_run.hpp"

namespace clfit::launch {

/// The first records of the strips run, made all alike. If other data in the first strip then changes the
/// result, so must the same in the last. Nothing from around the windows may change it.
class ChannelTrial {
 public:
  /// The launch has `probed_strips`. It reads the caller's arrays, and makes no call to the device.
  explicit ChannelTrial(std::shared_ptr<DeviceLaunch> launch);

  /// Refuses a launch that fails. It does nothing if no record fits. The caller holds the device's
  /// mutex.
  void run() const;

 private:
  using Windows = std::vector<std::vector<std::byte>>;

  /// One step, which has the first records of the first strips, or of the last.
  struct Part {
    plan::LaunchPlan plan;
    Windows windows;
    /// These two replace some of `windows`, and have empty entries for the rest. The first has other data in
    /// the first or in the last strip that has any records. The second has plain strips as the caller gave
    /// them.
    Windows probed;
    Windows own;
  };

  [[nodiscard]] std::optional<Part> make_part(bool is_at_end) const;
  [[nodiscard]] RunOutcome run_on(const Part& part, const Windows& replaced, Poison margins) const;
  [[nodiscard]] bool reads_margins(const Part& part, const RunOutcome& truth) const;
  void try_alike_records() const;

  std::shared_ptr<DeviceLaunch> launch_;
  std::uint64_t margin_bytes_ = 0;
  std::optional<Part> first_;
  std::optional<Part> last_;
};

}  // namespace clfit::launch
