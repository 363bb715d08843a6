// Streams slices of a plan through one device.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "exec/stream/window_mover.hpp"

namespace clfit::exec {

/// The caller holds the engine's mutex for as long as this lives, and made the plan for its present budget.
class Execution {
 public:
  Execution(detail::DeviceState& state, const PlannedJob& planned, SliceSource& source, bool traces);
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;
  /// Leaves no command running.
  ~Execution();

  /// Runs slices until the source has no more.
  void run();

  /// After run() has thrown: finishes the steps that had got as far as their downloads. Returns the figures
  /// that the source has not had, and adds such outputs to `outputs`.
  Report salvage(std::vector<Output>& outputs);
  /// The first slice that has not been finished.
  [[nodiscard]] std::size_t open_slice() const { return open_slice_; }
  /// Whether the steps from this one on can run again: none of them may have changed its own input.
  [[nodiscard]] bool is_retryable_from(std::size_t step) const { return step >= first_retryable_step_; }
  /// Whether all steps of the unfinished batches can run again.
  [[nodiscard]] bool are_batches_retryable() const { return !has_unretryable_batch_ && !is_releasing_; }

 private:
  [[nodiscard]] bool is_full() const { return in_flight_.size() == most_steps_; }
  void enqueue(const SliceBatch& batch, std::size_t slice, std::size_t step_index);
  /// Returns those of the last step's buffers that this step takes over, and recycles the others.
  std::vector<memory::SharedBuffer> inherit(std::size_t step_index, bool starts_batch);
  /// Launches all steps in flight but the newest `waiting_steps`, and starts their downloads.
  void advance(std::size_t waiting_steps);
  void launch(StepInFlight& step);
  /// The first step with a kernel that has not ended, or else `next`.
  [[nodiscard]] const StepInFlight& oldest_computing(const StepInFlight& next) const;
  void start_downloads(StepInFlight& step);
  void mark_not_retryable(const StepInFlight& step);
  void free_some_memory();
  void retire_oldest();
  /// Returns when `awaited` has ended or all launches have started, and tells the source of compiling
  /// meanwhile.
  void wait_out_compiling(const Command& awaited);
  /// Waits for the step's commands so far, and records them. With `keeps_last_kernel`, that one is left for
  /// the downloads to follow.
  void finish_commands(StepInFlight& step, bool keeps_last_kernel);
  /// Waits for every command in flight. Returns false if the runtime failed to, so that some may still be
  /// running.
  bool wait_for_commands();
  void check_outcome(const Command& command, const StepInFlight& step) const;
  void check_board(const Command& launch, std::size_t slice) const;
  /// Returns the command's seconds, or zero if they are not measured.
  double record(const Command& command, std::size_t slice);

  detail::DeviceState& state_;
  const device::Device& queues_;
  bool traces_;
  const PlannedJob& planned_;
  SliceSource& source_;
  WindowMover mover_;
  std::size_t most_steps_;  ///< The limit on steps in flight.
  std::deque<StepInFlight> in_flight_;
  std::optional<std::size_t> last_step_;
  std::vector<memory::SharedBuffer> last_buffers_;
  std::size_t open_slice_ = 0;
  std::size_t first_retryable_step_ = 0;
  bool has_unretryable_batch_ = false;
  /// Buffered updates may have reached the caller's memory, while the source does not yet know that their
  /// batch is complete.
  bool is_releasing_ = false;
  bool has_failed_ = true;
  std::optional<cl_ulong> first_nanoseconds_;
  std::vector<Output> outputs_;
  Report figures_;
  std::shared_ptr<void> run_state_;
};

}  // namespace clfit::exec
