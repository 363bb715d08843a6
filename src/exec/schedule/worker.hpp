// A worker drives one device through a job, and recovers when the device runs out of memory. This also has
// what the threads of one job share; docs/architecture.md has a diagram of them.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <thread>
#include <vector>

#include "exec/engine_state.hpp"
#include "exec/operation.hpp"
#include "exec/schedule/piece_scheduler.hpp"
#include "exec/stream/slice_source.hpp"
#include "exec/threads.hpp"

namespace clfit::exec {

/// One device of a job, and what its worker tells the caller's thread.
struct DeviceSlot {
  /// A fallback device has no worker until every active device has left.
  enum class Role { active, fallback, left };
  /// The timeout applies to building and to running, but not to waiting.
  enum class Activity { waiting, building, running };
  /// A worker's request for pieces from the coordinator, which only the caller's thread may call.
  enum class Request { none, while_busy, while_idle };

  Engine engine;
  Role role = Role::active;
  /// The worker's thread, once it holds the device's mutex.
  std::optional<std::thread::id> holder;
  Activity activity = Activity::waiting;
  double active_since_seconds = 0;
  std::optional<std::size_t> launching_piece;
  Request request = Request::none;
  /// The device has been given the caller's memory, so the job cannot return before its worker has left.
  bool uses_host_memory = false;
  std::exception_ptr failure;
  /// False if the failure left an output half updated, so that no other device can make up for it.
  bool is_retryable = true;
  /// The name of the kernel that the device built, and its warnings.
  Report build_report;
  WaitAtExit wait_at_exit;
};

/// How the workers of a job plan and run its pieces.
struct WorkerPolicy {
  Buffering buffering = Buffering::none;
  /// A device may be abandoned, so it works on copies of the caller's memory.
  bool isolates = false;
  /// The bits of the results must not depend on the budget, because an earlier or later run has a share in
  /// them.
  bool must_keep_reduction_order = false;
  bool traces = false;
  /// These limits go to the planner, to keep launches short and copies small.
  std::uint64_t most_slice_weight = unlimited;
  std::uint64_t most_input_bytes = unlimited;
};

struct SharedJobState {
  struct Result {
    std::size_t device_index = 0;
    std::size_t piece = 0;
    std::vector<Output> outputs;
    Report piece_report;
  };

  [[nodiscard]] double seconds_since_start() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  // These do not change once a worker has started.
  std::shared_ptr<Operation> operation;
  Partition partition;
  WorkerPolicy policy;
  std::chrono::steady_clock::time_point start;

  // `mutex` guards these, and `changed` announces any change to them.
  PieceScheduler scheduler{0, {}};
  std::vector<DeviceSlot> slots;
  std::deque<Result> results;
  /// The scheduler has been offered every piece that this process is to run.
  bool has_all_pieces = true;
  std::mutex mutex;
  std::condition_variable changed;

  /// Set under `mutex` when the job is over, whether it succeeded or not.
  std::atomic<bool> is_closed = false;
  /// A worker holds this shared while it checks `is_closed` and then uses the caller's memory. So once the
  /// caller's thread has set `is_closed` and taken this exclusively, no isolated worker touches that memory
  /// again.
  std::shared_mutex host_access;
  /// Held to write the caller's memory, to read what may be written, and to call a binding's functions.
  std::mutex host_mutex;
};

/// Starts a thread that runs pieces from the scheduler until the job is closed or the device fails. The
/// caller holds the job's mutex.
void start_worker(const std::shared_ptr<SharedJobState>& shared, std::size_t device_index);

/// Called after each step, with the slices that are finished and the slices in all. `ends_slice` says that
/// the first number has just grown.
using StepCallback =
    std::function<void(std::size_t finished_slices, std::size_t total_slices, bool ends_slice)>;

/// Runs all of `planned` as the job's only worker, on the calling thread, which holds the device's mutex. It
/// leaves its figures in `shared.results`, and throws if the job fails. Without `shared.operation`, it cannot
/// plan again.
void run_lone_worker(SharedJobState& shared, detail::DeviceState& device, const PlannedJob& planned,
                     const StepCallback& on_step);

}  // namespace clfit::exec
