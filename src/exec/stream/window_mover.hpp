// Gets a step's windows to the device and back.
#pragma once

#include <cstddef>
#include <vector>

#include "device/transfer.hpp"
#include "exec/engine_state.hpp"
#include "exec/operation.hpp"

namespace clfit::exec {

/// Host memory for a window that does not move straight from or to its array.
using HostBuffer = std::vector<std::byte>;

/// Bytes of a step's window that the next step needs too.
struct Halo {
  std::size_t array = 0;
  Interval bytes;
  cl_mem next_buffer = nullptr;
  std::uint64_t next_offset_bytes = 0;
};

/// A step that has been enqueued and not yet waited for. It holds all that its commands touch.
struct StepInFlight {
  SliceBatch batch;
  std::size_t slice = 0;
  std::size_t step = 0;
  std::vector<memory::SharedBuffer> buffers;  ///< One for each array; null if the step needs none.
  std::vector<HostBuffer> host_buffers;       ///< One for each array, and a last one for `check`.
  std::vector<Command> commands;
  std::vector<device::Mapping> mappings;
  std::vector<Halo> halos;  ///< These have yet to be copied into the next step's buffers.
  std::optional<StatusCheck> check;
  double longest_launch_seconds = 0;
  /// The size of the buffers that were allocated for this step, and not reused.
  std::uint64_t new_buffer_bytes = 0;
  bool ends_batch = false;
  bool launched = false;
  bool downloading = false;
  bool has_all_commands = false;
};

constexpr bool is_moved(plan::Access access) { return access != plan::Access::scratch; }

/// Adds up Plan::fresh_bytes() over the arrays whose access counts.
std::uint64_t fresh_bytes_of(const plan::Plan& plan, bool (*counts)(plan::Access));

/// The host memory that can serve as the buffer of a step's window; empty if the window must be copied.
std::span<std::byte> window_in_place(const detail::DeviceState& state, const PlannedJob& planned,
                                     std::size_t step, std::size_t array);

class WindowMover {
 public:
  WindowMover(detail::DeviceState& state, const PlannedJob& planned, SliceSource& source, bool traces);

  /// Gives the step a buffer for one array and enqueues what fills it. Returns false, having done nothing,
  /// if the buffer does not fit the budget now. `previous` is the step before, if that is still in flight.
  bool upload_window(StepInFlight& step, std::size_t array, StepInFlight* previous);
  /// Enqueues the copies of a launched step's halos into the next step's buffers.
  void hand_on_halos(StepInFlight& step) const;
  /// Enqueues, after the step's kernels, the downloads of the written windows that the next step does not
  /// take over. Does nothing the second time.
  void start_downloads(StepInFlight& step);
  /// Once the step's commands have ended: delivers downloaded windows, or adds them to `outputs` if they are
  /// buffered. Those of arrays that start as zeros are added in any case.
  void deliver(StepInFlight& step, std::vector<Output>& outputs);

  /// Whether the step's window of this array is downloaded with it.
  [[nodiscard]] bool is_downloaded_after(const StepInFlight& step, std::size_t array) const;

  /// Whether the job's transfers go through pinned memory, on other threads.
  [[nodiscard]] bool stages() const { return stages_; }

 private:
  [[nodiscard]] bool is_buffered(const StepInFlight& step, std::size_t array) const;
  [[nodiscard]] bool is_partial(const SliceBatch& batch, std::size_t array) const;
  /// Whether a buffered window can go to the caller's memory as soon as its step ends, because that step
  /// completes the batch.
  [[nodiscard]] bool can_release(const StepInFlight& step, std::size_t array) const;
  memory::SharedBuffer buffer_for(StepInFlight& step, std::size_t array);
  [[nodiscard]] std::uint64_t host_buffer_bytes(std::size_t step, std::size_t array) const;
  device::Copy copy_of(StepInFlight& step, std::size_t array, bool through_host_buffer);
  /// Returns the copy that uploads a window. If the window goes through a host buffer, it fills that first.
  device::Copy upload_of(StepInFlight& step, std::size_t array);
  void take_halo(device::Copy& copy, const StepInFlight& step, std::size_t array,
                 StepInFlight& previous) const;

  detail::DeviceState& state_;
  const device::Device& queues_;
  memory::Stager& stager_;
  const PlannedJob& planned_;
  SliceSource& source_;
  /// How much larger than its window a reused buffer may be, such that every step still fits.
  std::uint64_t slack_bytes_;
  bool stages_;
  bool mostly_uploads_;
  /// Each array's host buffers from finished steps. They are reused because fresh memory costs a fault for
  /// every page.
  std::vector<std::vector<HostBuffer>> idle_host_buffers_;
  /// The size of all of an array's buffers; empty where each has its window's size.
  std::vector<std::uint64_t> uniform_bytes_;
};

}  // namespace clfit::exec
