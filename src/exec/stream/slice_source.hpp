// What tells an Execution which slices to run, and takes their results.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "clfit/report.hpp"
#include "model/piece.hpp"

namespace clfit::exec {

/// Which results wait in clfit's own memory until their batch is complete, so that a failed batch can run
/// again.
enum class Buffering {
  none,
  updates_only,  ///< The windows of arrays that are updated in place, merged or consumed.
  all,
};

/// Consecutive slices that are reported as finished together: those of one piece, or of a whole job.
struct SliceBatch {
  Interval slices;
  std::size_t piece = 0;
  Buffering buffering = Buffering::none;
  /// The device works on copies and never touches the caller's memory, so it can be abandoned if it hangs.
  bool is_isolated = false;
};

class SliceSource {
 public:
  virtual ~SliceSource() = default;

  /// `is_idle` says that no step is in flight. An idle execution that gets no batch ends; a busy one finishes
  /// a step and asks again.
  virtual std::optional<SliceBatch> next(bool is_idle) = 0;
  /// Called after each step. It may throw, which ends the execution.
  virtual void note_step(std::size_t slice, bool ends_slice, double longest_launch_seconds) = 0;
  /// Called when the runtime begins and ends compiling a kernel that has been launched.
  virtual void note_compiling(bool is_compiling) = 0;
  /// Some runtimes run a kernel inside the call that launches it. So this is called before a launch with the
  /// oldest piece whose kernel has not ended, and afterwards with nothing.
  virtual void note_launching(std::optional<std::size_t> piece) = 0;
  /// Adds a warning to the report, in place of the device's earlier one of the same kind.
  virtual void warn(Finding warning) = 0;
  /// Takes a complete batch. `piece_report` has the transfers and the trace since the last call.
  virtual void finish(const SliceBatch& batch, std::vector<Output> outputs, Report piece_report) = 0;
  /// Calls `use`, which reads or writes the caller's memory, or throws if the job is over. `is_shared` says
  /// that no thread writes that memory, so other threads may read it meanwhile.
  virtual void use_host(const std::function<void()>& use, bool is_shared) = 0;
};

}  // namespace clfit::exec
