// A job is one launch, product or blur that has been checked. It can show its plan, and run any number of
// times.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "clfit/detail/internals.hpp"
#include "clfit/report.hpp"

namespace clfit {

class OutputFiles;

namespace detail {
struct JobState;
struct PlanState;
}  // namespace detail

/// What belongs to one run of a job. An option that is left unset takes the value in the engine's options.
struct JobOptions {
  /// Once a stop is requested, the job finishes the steps in flight and throws "stopped". The engine stays
  /// usable.
  std::stop_token stop;
  /// Called on the calling thread as slices finish. It may throw, which ends the job; destroy any object; and
  /// use other engines. A call that would wait for the job's own engine throws "used-in-callback".
  std::function<void(std::size_t finished_slices, std::size_t total_slices)> on_progress;
  /// Fills Report::trace and Report::time_spent.
  bool trace = false;
  /// The files that the job's outputs came from, if they came from OutputFiles::add().
  OutputFiles* outputs = nullptr;
};

/// The part of one array that a step needs on the device.
struct PlannedWindow {
  std::string array;
  /// The window lies between these offsets of the array. It may have gaps, as a block of a matrix has.
  std::uint64_t begin_bytes = 0;
  std::uint64_t end_bytes = 0;
  /// The size of its buffer, padding included. It is zero for an array that is on the device already.
  std::uint64_t device_bytes = 0;
};

/// A box of work-items, rows or pixels whose windows are on the device together.
struct PlannedStep {
  /// Steps with the same slice run in order and own one part of the output, as those of a long sum do.
  std::size_t slice = 0;
  /// The box, along each of Plan::axes(). The end is not part of it.
  std::vector<std::uint64_t> begin;
  std::vector<std::uint64_t> end;
  std::vector<PlannedWindow> windows;
};

/// How a job is cut to fit the engine's first device.
class Plan {
 public:
  /// What the sides of a step's box count, such as "rows" and "columns".
  [[nodiscard]] std::vector<std::string> axes() const;
  [[nodiscard]] std::size_t slice_count() const;
  [[nodiscard]] std::size_t step_count() const;
  /// Throws "usage" for an index that is not below step_count().
  [[nodiscard]] PlannedStep step(std::size_t index) const;
  /// The device memory that the largest step needs.
  [[nodiscard]] std::uint64_t needed_bytes() const;
  /// The limits that forced the cut, in words. It is empty if the job fits.
  [[nodiscard]] std::string cut_reason() const;
  /// The device that the plan is for.
  [[nodiscard]] std::string device_name() const;
  /// What checking the job found, and the devices that it leaves out.
  [[nodiscard]] std::vector<Finding> warnings() const;

 private:
  friend detail::Internals;
  Plan(std::in_place_t /*tag*/, std::shared_ptr<const detail::PlanState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::PlanState> state_;
};

/// The slices with their windows and bytes, and the limit that forced the cut, for people to read.
std::string to_string(const Plan& plan);

/// Copies share one job.
class Job {
 public:
  /// Runs nothing and touches no output. Throws "does-not-fit" if no cut fits the engine's limits.
  [[nodiscard]] Plan plan() const;
  /// Returns when the outputs are complete. Whether it returns or throws, nothing touches the caller's memory
  /// afterwards.
  Report run(const JobOptions& options = {}) const;

 private:
  friend detail::Internals;
  Job(std::in_place_t /*tag*/, std::shared_ptr<const detail::JobState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::JobState> state_;
};

/// A job from files to a file, as a command runs it. A plain run() puts the output in place. With
/// JobOptions::outputs, run() adds the output to those files, so that it can resume, and it appears when they
/// are committed. The output's path may be empty if only the plan is wanted.
struct FileJob : Job {
  /// For example "640 x 480 image with 3 channels of u8".
  std::string description;
  /// How much the job computes, in `work_unit`, which is "FLOP" or "pixel".
  double work = 0;
  std::string work_unit;
};

}  // namespace clfit
