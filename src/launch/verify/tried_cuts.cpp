// When a launch tries its cuts, and what it does if one fails.
#include <algorithm>

#include "exec/schedule/budget_search.hpp"
#include "exec/threads.hpp"
#include "launch/prepared_launch.hpp"
#include "launch/verify/channel_trial.hpp"
#include "launch/verify/trial.hpp"

namespace clfit::detail {
namespace {

template <class Run>
auto within_timeout_of_trial(const Engine& engine, Run run) {
  // A trial has some ten launches, and a runtime may compile for some of them.
  constexpr double least_timeout_seconds = 10;
  DeviceState& device = device_state(engine);
  const double seconds = device.options.timeout_seconds;
  return exec::within_timeout(seconds > 0 ? std::max(seconds, least_timeout_seconds) : 0,
                              "finish the trial of a cut", std::move(run), [&] { device.mutex.abandon(); });
}

[[noreturn]] void refuse_dependent_rows(const Finding& found) {
  refuse(FindingId::strip_table_mismatch,
         "the result for a row depends on what else its launch has: " + found.message,
         {"check each {}, and pass a length as count(x) or as a total. A strip may have any number of "
          "nonzeros. If the kernel needs the matrix's own row numbers, pass y without {}.",
          {{Option::strip_table}, {Option::along_rows}}});
}

}  // namespace

std::vector<Finding> PreparedLaunch::warnings() const {
  std::vector<Finding> all = warnings_;
  const std::lock_guard lock(trial_mutex_);
  all.insert(all.end(), trial_warnings_.begin(), trial_warnings_.end());
  return all;
}

bool PreparedLaunch::needs_trial(const launch::DeviceLaunch& launch, unsigned sides) const {
  return launch.inference() == nullptr && !launch.bound().is_cut_proved && (sides & ~tried_sides_) != 0;
}

std::optional<Finding> PreparedLaunch::try_cuts(unsigned sides) {
  if (!needs_trial(on_first_device(), sides)) return std::nullopt;
  std::optional<Finding> found = within_timeout_of_trial(
      engine(), [trial = std::make_shared<launch::Trial>(launches_.front(), sides)] { return trial->run(); });
  if (!found) tried_sides_ |= sides;
  return found;
}

void PreparedLaunch::try_channels() {
  const launch::BoundLaunch& bound = on_first_device().bound();
  if (has_tried_channels_) return;
  try {
    if (bound.probed_strips) {
      within_timeout_of_trial(engine(), [trial = std::make_shared<launch::ChannelTrial>(launches_.front())] {
        trial->run();
        return true;
      });
    }
    if (bound.writes_only_rows && whole_plan_->plan.step_count() == 1) {
      // A trial that cannot judge is no obstacle to a job that needs no cut.
      const std::optional<Finding> found = try_cuts(1);
      if (found && found->id != FindingId::does_not_fit && found->id != FindingId::verify_incomplete)
        refuse_dependent_rows(*found);
    }
    has_tried_channels_ = true;
  } catch (const Error& error) {
    // Another device may take over from one that fails.
    if (launches_.size() == 1 || error.stage() != Error::Stage::running) throw;
  }
}

void PreparedLaunch::settle_cuts(const exec::JobContext& context) {
  launch::DeviceLaunch& launch = on_first_device();
  if (!needs_trial(launch, ~0U) || whole_plan_->plan.step_count() == 0) return;
  const bool has_pieces = launch.bound().is_cut_into_pieces || context.coordinator;
  const auto sides_to_try = [&] {
    return launch::cut_sides_of(launch.bound(), whole_plan_->plan) |
           (has_pieces ? launch::cuttable_sides_of(launch.bound()) : 0);
  };
  const auto try_next = [&]() -> std::optional<Finding> {
    try {
      return try_cuts(sides_to_try());
    } catch (const Error& error) {
      // Another device may take over from one that fails, and it then tries its own pieces.
      if (launches_.size() == 1 || error.stage() != Error::Stage::running ||
          std::ranges::any_of(launch.bound().spec.arrays, &plan::KernelArray::on_device))
        throw;
      return std::nullopt;
    }
  };
  while (std::optional<Finding> found = try_next()) {
    const unsigned sides = sides_to_try();
    const bool is_needed = whole_plan_->plan.step_count() > 1;
    if (!launch.bound().lockstep.empty() || (found->id != FindingId::cut_changes_result && is_needed))
      refuse(*found);
    unsigned failed = 0;
    for (const unsigned side : {1U, 2U, 4U}) {
      if ((sides & side) != 0 && sides != side && try_cuts(side)) failed |= side;
    }
    failed_sides_ |= failed != 0 ? failed : sides;
    launch.keep_whole(failed_sides_, launch::failed_trial_reason);
    try {
      first_plan_ = whole_plan_ = std::make_shared<plan::LaunchPlan>(launch.make_plan());
    } catch (const Error&) {
      refuse(*found);
    }
    std::ranges::move(check_further_plan(launch, whole_plan_->plan), std::back_inserter(later_warnings_));
    found->severity = Severity::warning;
    found->message += " The job is not cut in that way.";
    const std::lock_guard lock(trial_mutex_);
    trial_warnings_.push_back(std::move(*found));
  }
}

void PreparedLaunch::run_trials(const exec::JobContext& context) {
  exec::BudgetSearch search(device_state(engine()));
  for (;;) {
    try {
      try_channels();
      if (!purpose_.is_verified) settle_cuts(context);
      return;
    } catch (const Error& error) {
      const std::string& id = error.finding().id;
      const bool goes_on = id == FindingId::device_out_of_memory
                               ? search.after_failure()
                               : id == FindingId::does_not_fit && search.after_refusal();
      if (!goes_on) throw;
    }
  }
}

void PreparedLaunch::add_late_trial(const std::shared_ptr<launch::DeviceLaunch>& launch,
                                    exec::PlannedJob& planned) {
  if (!needs_trial(*launch, ~0U)) return;
  const unsigned sides = launch::cut_sides_of(launch->bound(), planned.plan);
  if (!needs_trial(*launch, sides)) return;
  planned.build = [this, sides, build = std::move(planned.build),
                   trial = std::make_shared<launch::Trial>(launch, sides)](Report& report) {
    build(report);
    if ((sides & ~tried_sides_) == 0) return;
    if (std::optional<Finding> found = trial->run()) throw Error(std::move(*found), Error::Stage::running);
    tried_sides_ |= sides;
  };
}

}  // namespace clfit::detail
