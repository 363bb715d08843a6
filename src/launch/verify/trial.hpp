// Tries a cut that is not proved on a small part of the job.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "launch/verify/margin_run.hpp"
#include "launch/verify/trial_data.hpp"

namespace clfit::launch {

/// The entry of LaunchSpec::uncuttable for a dimension whose cut has failed its trial.
inline constexpr const char* failed_trial_reason = "a trial of its cut has failed";

/// Has a bit for each side of a step's box along which the plan is cut.
unsigned cut_sides_of(const BoundLaunch& launch, const plan::Plan& plan);
/// Has a bit for each side along which further plans of the launch may be cut.
unsigned cuttable_sides_of(const BoundLaunch& launch);

/// A part of the job at its start or at its end, in two cuts that both fit, with their margins.
struct TrialPlans {
  TwoCuts cuts;
  std::uint64_t margin_bytes = 0;
};

/// Returns nothing if the limits allow no two different cuts along these sides.
std::optional<TrialPlans> plan_trial(const BoundLaunch& launch, const plan::Budget& budget, unsigned sides,
                                     bool is_at_end);

/// The first part of the job runs on varied data and the last on its own, each once uncut and once cut, with
/// unlike poison around the windows. The caller holds the device's mutex throughout.
class Trial {
 public:
  /// It reads the caller's arrays, and makes no call to the device.
  Trial(std::shared_ptr<DeviceLaunch> launch, unsigned sides);

  /// Returns an error if the cut is wrong, or if that cannot be told. It touches no array in the host's
  /// memory, and leaves device arrays as they were.
  std::optional<Finding> run();

 private:
  struct Part {
    TrialPlans plans;
    /// It has an entry for each of the launch's arrays.
    std::vector<TrialArray> arrays;
  };
  class Runs;

  [[nodiscard]] std::string cache_key() const;
  /// What to say if an output differs between two runs of the same cut.
  [[nodiscard]] Finding unrepeatable(std::size_t output) const;
  /// What to say if the limits allow no two cuts.
  [[nodiscard]] Finding without_room() const;
  std::optional<Finding> judge(const Part& part);
  /// Looks for a fixed value that bounds the ids, which no small part would reach.
  std::optional<Finding> find_fixed_bound(const Part& part);

  std::shared_ptr<DeviceLaunch> launch_;
  std::vector<Part> parts_;
  GuardedBuffers guarded_;
};

}  // namespace clfit::launch
